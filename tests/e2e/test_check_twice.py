"""slotfeedctl check --twice finds a command whose output changes from run to run."""

import sys

import pytest
from graph_model import configure
from harness import numbered

SLOTS = [{"name": "label", "shape": [1]}, {"name": "word"}]
SALTED = """import sys
for line in sys.stdin:
    print("1 0 1", hash(line) % 2**64)
"""
MODES = pytest.mark.parametrize("keys", [{}, {"mode": "stream"}, {"cache": "cache"}], ids=str)


@MODES
def test_pythons_salted_hash_is_found_and_the_advice_works(site, keys):
    site.write("reader.py", SALTED)
    site.environment.pop("PYTHONHASHSEED", None)
    command = f"{sys.executable} reader.py"
    site.configure("cat\ndog\n", slots=SLOTS, pipe_command=command, **keys).check()
    failure = site.ctl("check", "ctr", "--twice", status=1).stderr
    assert "differ in the slots 'word':" in failure and "PYTHONHASHSEED=0" in failure
    site.configure("cat\ndog\n", slots=SLOTS, pipe_command=f"PYTHONHASHSEED=0 {command}", **keys)
    assert "the same records" in site.ctl("check", "ctr", "--twice").stdout


@MODES
def test_a_steady_command_runs_twice_and_passes(site, keys):
    text = "".join(f"1 id-{n} {line}\n" for n, line in enumerate(numbered(50_000).splitlines()))
    site.configure(text, prefix=["ins_id"], pipe_command="echo >> runs; cat", **keys)
    site.ctl("check", "ctr", "--twice", "--json")
    assert site.runs() == 2


@pytest.mark.parametrize(
    ("second", "message"),
    [("tac", "differ"), ("head -n 1", "2 and 1"), ("false", "second reading")],
)
def test_another_order_or_count_or_a_failure_is_a_difference(site, second, message):
    command = f"if [ -e seen ]; then {second}; else touch seen; cat; fi"
    site.configure(numbered(2), pipe_command=command, mode="stream")
    assert message in site.ctl("check", "ctr", "--twice", status=1).stderr


def test_a_graph_is_compared_too(site):
    configure(site, {"n2n": ""}, dataset={"pipe_command": "echo >> runs; echo 0 $(wc -l < runs)"})
    assert "differ" in site.ctl("check", "ctr", "--twice", status=1).stderr
