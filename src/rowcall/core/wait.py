"""The answer of timing, whether by keys or by counts."""

from datetime import datetime
from typing import NamedTuple


class Wait(NamedTuple):
    """What time says about the difference of some segments."""

    due: datetime
    # The number of keys that are not due yet, if the keys were listed.
    under_way: int = 0
    # Whether these are all later changes, and there is evidence that such changes arrive.
    keeps_up: bool = False
    # Whether a surplus of the target is known to be no repeated load, or has been timed as one.
    explains_surplus: bool = False
    # Whether its counts have been catching up for too long to tell that from a lasting loss.
    is_endless: bool = False
    # Whether it is the very difference that was excused (see `Look.waived`). None if timing cannot
    # tell, so that the results must be compared.
    is_as_waived: bool | None = None
