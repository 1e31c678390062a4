"""Other users on the host. Only root can become them."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from harness import GATE, GOOD, PROGRAMS, SLOTS, numbered, python, until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to take a second uid")

GROUP, TEAM = 61000, 61001
MEMBER, READER, ADMIN = 61010, 61011, 61012


def ctl_as(site, uid, *arguments, groups=(GROUP,), status=0):
    site.folder.chmod(0o755)
    program = shutil.copy(PROGRAMS / "bin/slotfeedctl", site.folder)
    command = [program, "--socket", site.socket, *arguments]
    user = {"user": uid, "group": uid, "extra_groups": groups, "cwd": site.folder}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **user)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def configure(site, top=None, **keys):
    ctr = {
        "slots": SLOTS,
        "files": "open/part",
        "admins": [ADMIN],
        "roots": ["open", "s3://b/open"],
    }
    ctr |= {"readers": [READER, f"@{TEAM}"], "download_command": "cat open/part #"} | keys
    datasets = {"ctr": ctr, "private": {"slots": SLOTS, "files": "secret/part", "readers": []}}
    return site.configure(top={"socket_group": GROUP, "datasets": datasets} | (top or {}))


@pytest.fixture
def daemon(site):
    site.write("open/part", numbered(3))
    site.write("secret/part", numbered(7))
    return configure(site).start()


def test_by_default_no_one_else_gets_in_even_by_an_abstract_address(site):
    site.serve(GOOD)
    assert "Permission denied" in ctl_as(site, MEMBER, "status", status=1)
    site.stop()
    site.socket = f"@{site.folder.name}"
    site.serve(GOOD, {"socket": site.socket})
    assert f"not uid {MEMBER}" in ctl_as(site, MEMBER, "status", status=1)


def test_the_sockets_group_may_read_unless_readers_are_named(site):
    site.serve(GOOD, {"socket_group": GROUP})
    assert (site.socket.stat().st_mode & 0o777, site.socket.stat().st_gid) == (0o660, GROUP)
    assert json.loads(ctl_as(site, MEMBER, "dump", "ctr"))["size"] == 1
    assert "admins" in ctl_as(site, MEMBER, "load", "ctr", status=1)
    assert "Permission denied" in ctl_as(site, MEMBER, "dump", "ctr", groups=[], status=1)


def test_an_export_needs_the_right_to_read_its_side_tables_and_is_the_clients_file(site):
    site.write("open/part", numbered(3))
    site.write("secret/part", numbered(7))
    (out := site.folder / "out").mkdir()
    out.chmod(0o777)
    configure(site, join=[{"on": "b", "dataset": "private"}]).start()
    assert "'private'" in ctl_as(site, READER, "export", "ctr", "out/x", status=1)
    site.stop()
    configure(site).start()
    assert f"not uid {MEMBER}" in ctl_as(site, MEMBER, "export", "ctr", "out/x", status=1)
    assert "Permission denied" in ctl_as(site, READER, "export", "ctr", "x", status=1)
    ctl_as(site, READER, "export", "ctr", "out/x")
    assert [path.stat().st_uid for path in out.iterdir()] == [READER]


def test_readers_read_and_see_only_their_datasets(site, daemon):
    assert f"not uid {MEMBER}" in ctl_as(site, MEMBER, "dump", "ctr", status=1)
    assert json.loads(ctl_as(site, MEMBER, "dump", "ctr", groups=[GROUP, TEAM]))["size"] == 3
    assert json.loads(ctl_as(site, READER, "dump", "ctr"))["size"] == 3
    assert "readers" in ctl_as(site, READER, "dump", "private", status=1)
    seen = ctl_as(site, READER, "status", "--json")
    assert "open/part" in seen and "private" not in seen and "secret" not in seen
    for command in (["load", "ctr"], ["release", "ctr"], ["check", "ctr"]):
        assert "admins" in ctl_as(site, READER, *command, status=1)
    assert "may reload" in ctl_as(site, ADMIN, "reload", status=1)


def test_a_pass_id_gives_no_more_than_its_name(site, daemon):
    script = """
        import os, sys, slotfeed
        socket, uid, group, *passes = sys.argv[1:]
        os.setgroups([int(group)])
        os.setuid(int(uid))
        daemon = slotfeed.connect(socket)
        for number in map(int, passes):
            held = slotfeed.Pass(daemon._client, number, daemon)
            reading = held.wait, held.describe, lambda: daemon.reader(number)
            for attempt in (*reading, held.cancel, held.release):
                try:
                    attempt()
                    print("allowed")
                except slotfeed.DeniedError:
                    print("denied")
    """
    site.folder.chmod(0o755)
    passes = [daemon.reader(name).pass_id for name in ("ctr", "private")]
    outcomes = python(script, site.socket, READER, GROUP, *passes).communicate()[0].split()
    assert outcomes == ["allowed"] * 3 + ["denied"] * 7


def test_admins_load_only_under_the_roots(site, daemon):
    (site.folder / "open/inside").symlink_to("part")
    for path in ("open/part", "open/inside", "open", "open/../open/p*", "s3://b/open/x"):
        assert "records" in ctl_as(site, ADMIN, "load", "ctr", path)

    site.write("open-not/part", GOOD)
    (site.folder / "open/file").symlink_to(site.folder / "secret/part")
    (site.folder / "open/folder").symlink_to("../secret")
    outside = ["secret/part", "open/../secret/part", "open/file", "open/folder/part", "open/f*/p*"]
    outside += [
        "open",
        "open-not/part",
        "secret/*",
        "secret/missing",
        "s3://b/opener",
        "s3://c/open",
    ]
    for path in [*outside, "s3://b/open/../x", "s3://b/open/%2e%2e/x"]:
        refusal = ctl_as(site, ADMIN, "load", "ctr", path, status=1)
        assert (
            refusal == f"slotfeedctl: {path} matches no file, or one outside the dataset's roots\n"
        )
    assert "admins" in ctl_as(site, ADMIN, "load", "private", "open/part", status=1)
    assert daemon.load("ctr", site.folder / "secret/part").records == 7
    ctl_as(site, ADMIN, "release", "ctr", "--wait")


def test_admins_list_a_store_only_under_the_roots(site):
    site.write("open/part", numbered(3))
    site.write("secret/part", numbered(7))
    url = f"file://{site.folder}"
    keys = {"roots": f"{url}/open", "download_command": "", "python": sys.executable}
    configure(site, **keys).start()
    assert "3 records" in ctl_as(site, ADMIN, "load", "ctr", f"{url}/open/*")
    for path in ("secret", "*/part", "open*", "open/../secret", "open/.?/secret"):
        refusal = ctl_as(site, ADMIN, "load", "ctr", f"{url}/{path}", status=1)
        assert "matches no file, or one outside the dataset's roots" in refusal


def test_a_link_swapped_in_after_the_listing_does_not_escape(site, daemon):
    configure(site, {"max_commands": 1}, pipe_command=f"touch began; {GATE}; cat", files=[])
    daemon.reload()
    swapped = site.write("open/later", GOOD)
    number = int(ctl_as(site, ADMIN, "load", "ctr", "open/part", swapped, "--no-wait").split()[1])
    until((site.folder / "began").exists)
    swapped.unlink()
    swapped.symlink_to("../secret/part")
    site.write("go", "")
    assert "later: cannot open: Permission denied" in until(
        lambda: next(each for each in daemon.status()["passes"] if each["id"] == number)["error"]
    )


def test_the_memory_limit_names_no_other_dataset_to_an_admin(site, daemon):
    configure(site, {"memory_limit": "6MiB"})
    daemon.reload()
    refusal = ctl_as(site, ADMIN, "load", "ctr", site.write("open/big", GOOD * 400_000), status=1)
    assert "of 'ctr' holds" in refusal and "of another dataset holds" in refusal


def test_a_reload_changes_rights_and_limits_are_for_each_user(site, daemon):
    configure(site, {"max_connections": 1, "max_readers": 1}, readers=[MEMBER])
    daemon.reload()
    assert f"not uid {READER}" in ctl_as(site, READER, "dump", "ctr", status=1)
    with daemon.reader("ctr"):
        assert json.loads(ctl_as(site, MEMBER, "dump", "ctr"))["size"] == 3


def test_a_table_has_its_own_writers_and_only_the_owner_names_a_file(site):
    site.write("open/part", numbered(3))
    site.write("secret/part", numbered(7))
    tables = {"t": {"width": 1, "file": "t.rows", "readers": [READER], "writers": [ADMIN]}}
    configure(site, {"tables": tables}).start()
    assert "writers of a table" in ctl_as(site, READER, "save", "t", status=1)
    assert "may name a file" in ctl_as(site, ADMIN, "save", "t", "elsewhere", status=1)
    ctl_as(site, ADMIN, "save", "t")
    assert (site.folder / "t.rows").exists()
    assert "table t" in ctl_as(site, READER, "status")
    assert "table t" not in ctl_as(site, MEMBER, "status", groups=(GROUP, TEAM))
    assert ctl_as(site, READER, "keys", "ctr").split() == ["0", "1", "2", "10", "20", "21"]
    assert "readers" in ctl_as(site, READER, "keys", "private", status=1)
