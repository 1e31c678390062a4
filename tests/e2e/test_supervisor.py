"""A command's descendants die with it, even those that leave its session."""

import pytest
from harness import GOOD, is_running, until

ESCAPE = "setsid -f sh -c 'echo $$ > new; mv new pid; exec sleep 600' >/dev/null"


@pytest.mark.parametrize("ending", ["finish", "cancel", "stop", "kill"])
def test_a_descendant_that_calls_setsid_is_not_left_behind(site, ending):
    daemon = site.serve(pipe_command=f"{ESCAPE}; until [ -e go ]; do sleep .01; done; cat")
    loading = daemon.load("ctr", site.write("part", GOOD), wait=False)
    until((site.folder / "pid").exists)
    pid = int((site.folder / "pid").read_text())
    assert is_running(pid)
    if ending == "finish":
        site.write("go", "")
        loading.wait()
    elif ending == "cancel":
        loading.cancel()
    else:
        getattr(site, ending)()
    until(lambda: not is_running(pid))
