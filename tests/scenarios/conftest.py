import pytest

from tests.support.busy import Busy
from tests.support.receivers import HttpReceiver
from tests.support.shop import Shop


@pytest.fixture
def shop(project, source, target):
    with HttpReceiver() as inbox:
        yield Shop(project, source, target, inbox)


@pytest.fixture
def busy(project, source, target):
    with HttpReceiver() as inbox:
        yield Busy(project, source, target, inbox)
