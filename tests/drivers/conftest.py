from contextlib import ExitStack, closing

import pytest

from tdrsim.drivers.connections import Connections
from tests.drivers.scripted import Scripted


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *script, kind=Scripted: stack.enter_context(closing(kind(*script)))


@pytest.fixture
def connections(serve):
    with Connections() as connections:
        yield connections
