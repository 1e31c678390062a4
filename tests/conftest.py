import ctypes
import os
from itertools import groupby

import pytest

pytest.register_assert_rewrite("harness", "cell_model", "graph_model")

from cluster import Cluster, network  # noqa: E402
from harness import BUILD, PROGRAMS, SANITIZED, temporary_site, trainer_environment  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--two-cases", action="store_true", help="only the first and last of a test's cases"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "unsanitized: does not apply to sanitized programs")
    config.addinivalue_line(
        "markers", "timed: needs prompt scheduling, so `make test` runs it alone"
    )


def pytest_make_parametrize_id(val, argname):
    """Parallel processes must agree on the tests' names, and an archive's bytes hold the time."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_modifyitems(config, items):
    kept = [item for item in items if not (SANITIZED and item.get_closest_marker("unsanitized"))]
    if config.getoption("--two-cases"):
        tests = [[*cases] for _, cases in groupby(kept, lambda item: item.nodeid.partition("[")[0])]
        kept = [item for cases in tests for item in dict.fromkeys((cases[0], cases[-1]))]
    config.hook.pytest_deselected(items=[*{*items} - {*kept}])
    items[:] = kept


def pytest_sessionfinish(session):
    """Prints each skipped test or file with its reason. In CI, any of them fails the run."""
    if hasattr(session.config, "workerinput"):  # A worker of xdist's has passed its reports on.
        return
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = terminal.stats.get("skipped", [])
    if not skipped:
        return
    in_ci = os.environ.get("CI") == "true"
    terminal.line("")
    terminal.section("skipped, which is a failure in CI" if in_ci else "skipped", red=in_ci)
    for report in skipped:
        _, _, reason = report.longrepr
        terminal.line(f"{report.nodeid}: {reason.removeprefix('Skipped: ')}")
    if in_ci:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def site():
    with temporary_site() as made:
        yield made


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


@pytest.fixture
def gpu(site, monkeypatch):
    """A site on the host driver. Once that is loaded, it is what this process gets by its name."""
    ctypes.CDLL(str(BUILD / "tests/driver/libcuda.so.1"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    site.environment = trainer_environment(PROGRAMS)
    monkeypatch.setenv("HOST_DRIVER_ANY_IMAGE", site.environment["HOST_DRIVER_ANY_IMAGE"])
    return site
