import pytest

from tests.support.receivers import HttpReceiver


@pytest.fixture
def chat():
    with HttpReceiver() as receiver:
        yield receiver
