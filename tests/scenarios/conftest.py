import pytest

from tests.support.receivers import HttpReceiver
from tests.support.shop import Shop


@pytest.fixture
def shop(project, source, target):
    with HttpReceiver() as inbox:
        yield Shop(project, source, target, inbox)
