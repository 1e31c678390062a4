import os
import sys

import pytest
from object_store import ObjectStore


@pytest.fixture(scope="session")
def store_server():
    made = ObjectStore()
    yield made
    made.server.shutdown()


@pytest.fixture
def store(store_server, site):
    """The site's daemon knows no other store, and no real credentials."""
    store_server.reset()
    site.environment = {k: v for k, v in os.environ.items() if not k.startswith(("AWS", "GOOGLE"))}
    site.environment |= store_server.environment() | {"SLOTFEED_PYTHON": sys.executable}
    yield store_server
    assert {request.method for request in store_server.requests} <= {"GET", "HEAD"}
