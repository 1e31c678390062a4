import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "cell_model", "graph_model")

from harness import Site  # noqa: E402


@pytest.fixture
def site():
    # Not tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="sf-") as folder:
        made = Site(Path(folder).resolve())
        yield made
        made.stop()
