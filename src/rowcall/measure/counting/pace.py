"""Sizes a side's ranges by how long the last ones took."""

from collections import deque
from math import inf

from rowcall.config.connection import Connection

# The cells of a first range, and the most of a table that is read without looking for edges.
FIRST_CELLS = 150_000
CELLS_OF_A_SMALL_TABLE = 10 * FIRST_CELLS
# A row costs at least as much as so many cells, however few are compared.
FEWEST_CELLS = 5
AIM_SECONDS = 1
MOST_GROWTH = 8
# A statement that fails over so few rows does not fail for their number.
FEWEST_ROWS = 500


class Pace:
    """The number of rows that the next range along one axis should have."""

    def __init__(
        self,
        columns: int,
        connection: Connection,
        *,
        locks_out_writers: bool = False,
        enough_rows: float = inf,
    ) -> None:
        self._enough_rows = enough_rows
        cells = max(columns, FEWEST_CELLS)
        self._timeout = connection.timeout.total_seconds()
        seconds = AIM_SECONDS / 5 if locks_out_writers else AIM_SECONDS
        self._aim = min(seconds, self._timeout / 4)
        self._is_paced = bool(connection.max_rows_per_second)
        # Readers that overlap would never let such an engine's writers in.
        self._most_at_once = 1 if locks_out_writers or self._is_paced else connection.max_queries
        self._most_rows = (connection.max_rows_per_second or inf) * AIM_SECONDS
        self.rows = int(min(max(1, FIRST_CELLS // cells), self._most_rows))
        self.rows_of_a_small_table = min(CELLS_OF_A_SMALL_TABLE // cells, self._most_rows)
        # Whether the rows are known to be too many for one statement.
        self.must_cut = False
        # The rows and the seconds of the last two ranges.
        self._last = deque[tuple[int, float]](maxlen=2)
        # What a range costs however few its rows are, at most.
        self._overhead = inf
        self._has_tried_fewest = False

    @property
    def helps(self) -> bool:
        """Whether to go on cutting. If even a tiny range is slow, more would only add to the load.

        That is so if the server reads the whole table for each, or if a filter is costly.
        """
        is_in_vain = self._has_tried_fewest and self._overhead > self._aim / 2
        return self.must_cut or self._is_paced or not is_in_vain

    @property
    def at_once(self) -> int:
        """How many ranges to read at a time. It is one unless the server is seen to cope."""
        copes = self._overhead <= self._aim / 2 and not self.must_cut
        return self._most_at_once if copes else 1

    def took(self, rows: int, seconds: float) -> None:
        """Notes the time of a range that has ended at an edge."""
        self._last.append((rows, seconds))
        self._overhead = min(self._overhead, seconds)
        self._has_tried_fewest |= rows <= FEWEST_ROWS
        fewest = min(rows, FEWEST_ROWS)
        if self._overhead > self._aim / 2 and not self._has_tried_fewest:
            self.rows = fewest
            return
        # Where the overhead leaves too little of the aim, it is paid as seldom as is safe.
        spare = self._aim - self._overhead
        enough = max(fewest, self._enough_rows)
        if spare < self._overhead:
            spare = max(self._timeout / 2 - self._overhead, self._overhead / 4)
            enough = inf
        # A range that ends at a frequent value is not full, but then the next one is.
        fitting = min(size * spare / max(took - self._overhead, 1e-6) for size, took in self._last)
        grown = MOST_GROWTH * max(size for size, _ in self._last)
        self.rows = int(min(max(fewest, fitting), grown, enough, self._most_rows))

    def shrink(self, rows: int) -> bool:
        """Makes ranges smaller for good, as one of `rows` failed. Gives False if that cannot help.

        Until one has succeeded, a tiny one is tried, since each failure may cost a whole timeout.
        """
        was_uncut = not self.helps
        self.must_cut = True
        if was_uncut:
            return True
        if rows <= FEWEST_ROWS:
            return False
        self._most_rows = max(FEWEST_ROWS, rows // 2)
        self.rows = self._most_rows if self._last else FEWEST_ROWS
        return True
