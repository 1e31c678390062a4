"""The README's lines and the tutorials, run as they are printed, on the real files."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from harness import BUILD, ROOT

DATA = Path(os.environ.get("SLOTFEED_TEST_DATA", ""))
pytestmark = pytest.mark.skipif(not DATA.name, reason="SLOTFEED_TEST_DATA is not set")


def blocks(page):
    return re.findall(r"(?ms)^```(python|sh)\n(.*?)^```$", (ROOT / page).read_text())


def run(site, *command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = site.environment | {
        "PATH": f"{Path(sys.executable).parent}:{BUILD.resolve()}/bin:{os.environ['PATH']}",
        "GLOO_SOCKET_IFNAME": "lo",
        "PET_LOCAL_ADDR": "127.0.0.1",
        "PET_MASTER_PORT": str(port),
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    with (site.folder / "printed").open("w+") as printed:
        script = subprocess.Popen(
            command, cwd=site.folder, env=environment, stdout=printed, start_new_session=True
        )
        try:
            assert script.wait(280) == 0
        except BaseException:
            subprocess.run(["pkill", f"-{signal.SIGKILL}", "--session", str(script.pid)])
            raise
    return (site.folder / "printed").read_text()


def run_python(site, page, before="", after=""):
    script = "".join(code for language, code in blocks(page) if language == "python")
    return run(site, sys.executable, "-W", "error::UserWarning", "-c", before + script + after)


@pytest.fixture
def criteo(site):
    """The first 1,999 lines of Kaggle's train.txt, back in its own form."""
    lines = (DATA / "ctr/criteo_train_tiny.csv").read_text().splitlines()[1:]
    site.write("train.txt", "".join("\t".join(line.split(",")[1:]) + "\n" for line in lines))


def test_the_readme(site):
    table = pyarrow.csv.read_csv(DATA / "ctr/criteo_train_tiny.csv")
    pq.write_table(table, site.folder / "clicks.parquet")
    step = "train_step = lambda batch: print(batch['Label'].sum())\n"
    assert run_python(site, "README.md", step) == "tensor(418)\n"


def test_clicks(site, criteo):
    printed = run_python(site, "docs/tutorial-clicks.md")
    assert "1,999 records" in printed and re.search(r"13\]\) torch.Size\(\[\d+, 26", printed)
    assert float(re.findall(r"AUC (\S+)", printed)[-1]) > 0.65


def test_sequences(site):
    (site.folder / "Beauty.txt").symlink_to(DATA / "events/beauty.txt")
    printed = run_python(site, "docs/tutorial-sequences.md")
    assert "198,502 records, 22,363 in test" in printed
    assert float(re.findall(r"top 10 for (\S+)", printed)[-1]) > 0.04  # Popularity has 0.012.
    assert re.search(r"try \['B\d+', 'B\d+', 'B\d+'\]", printed)


def test_service(site, criteo):
    script = ""
    for language, code in blocks("docs/tutorial-service.md"):
        if language == "python":
            site.write(code.split()[1], code)
        else:
            script += code
    counts = re.findall(r"trained on (\d+) records", run(site, "bash", "-ec", script))
    assert 1200 < int(counts[0]) < 1400 and counts[1:] == ["1999", "1999"]
