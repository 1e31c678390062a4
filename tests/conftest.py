import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "cell_model", "graph_model")

from cluster import Cluster, network  # noqa: E402
from harness import BUILD, Site  # noqa: E402


@pytest.fixture
def site():
    # Not tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="sf-") as folder:
        made = Site(Path(folder).resolve())
        yield made
        made.stop()


def hosts_in(folder, prefix):
    if not (BUILD / "bin/slotfeed-exchange").exists():
        pytest.skip("built without MPI")
    made = Cluster(folder, 3, prefix)
    yield made
    made.stop()


@pytest.fixture
def hosts(site):
    """Three, as plain processes."""
    yield from hosts_in(site.folder, None)


@pytest.fixture
def linked_hosts(site):
    """Three, each in a network of its own where that can be made."""
    with network(3) as prefix:
        yield from hosts_in(site.folder, prefix)
