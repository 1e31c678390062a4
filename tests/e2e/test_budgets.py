"""Users who may only read cannot keep the owner from loading. Only root can become them."""

import json
import os
import textwrap

import pytest
from graph_model import configure
from harness import GOOD, SLOTS, numbered, python, until

import slotfeed

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to take a second uid")

GROUP, USER = 61000, 61020
MIB = 2**20
TOP = {"socket_group": GROUP, "memory_limit": "64MiB"}
LINE = f"1 0 200 {'5000000000 ' * 200}1 21 2 0.5 0.25\n"  # About 1,640 bytes as a record.

# Runs each line that it is sent, and answers with `result` or with the error.
SHELL = """
    import json, os, sys, numpy as np, slotfeed
    socket, uid, group = sys.argv[1:]
    os.setgroups([int(group)])
    os.setuid(int(uid))
    daemon, kept = slotfeed.connect(socket), []
    for line in sys.stdin:
        result = None
        try:
            exec(json.loads(line))
        except slotfeed.Error as error:
            result = f"{type(error).__name__}: {error}"
        print(json.dumps(result))
"""


@pytest.fixture
def become(site):
    """Gives a function that runs code as that user, whose variables last."""
    processes = []

    def start(uid=USER):
        site.folder.chmod(0o755)
        process = python(SHELL, site.socket, uid, GROUP)
        processes.append(process)

        def run(code):
            print(json.dumps(textwrap.dedent(code)), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        return run

    yield start
    for process in processes:
        process.communicate(timeout=60)


def data(site, mib):
    return site.write(f"data-{mib}", LINE * (mib * MIB // 1640))


def use_of(daemon, uid=USER):
    return next(each for each in daemon.status()["users"] if each["id"] == uid)


FILL_RINGS = """
    for _ in range(200):
        reader = daemon.reader("ctr", 400)
        kept.append(batches := iter(reader))
        for _ in range(8):
            next(batches)
"""


def test_rings_stop_at_the_budget(site, become):
    daemon = site.serve(LINE * 4000, TOP)
    user = become()
    assert f"user_memory_limit of uid {USER} (16.0 MiB)" in user(FILL_RINGS)
    assert daemon.load("ctr", data(site, 16)).records
    assert use_of(daemon)["bytes"] > 8 * MIB
    assert f"user {USER}: " in site.ctl("status").stdout
    assert user("result = [each['id'] for each in daemon.status()['users']]") == [USER]


def test_many_users_together_leave_the_owner_room(site, become):
    daemon = site.serve(LINE * 4000, TOP | {"all_users_memory_limit": "20MiB"})
    users = [become(USER + number) for number in range(3)]
    refusals = [user(FILL_RINGS) for user in users]
    assert "all_users_memory_limit (20.0 MiB)" in refusals[-1]
    assert daemon.load("ctr", data(site, 12)).records
    assert len(users[0]("result = daemon.status()['users']")) == 1


def test_lookups_stop_at_the_budget_which_a_reload_can_raise(site, become):
    top = TOP | {"tables": {"t": {"width": 100}}}
    daemon = site.serve(GOOD, top)
    user = become()
    lookup = "result = len(daemon.table('t').get(np.arange(90_000), frozen=True))"
    assert f"user_memory_limit of uid {USER}" in user(lookup)
    site.configure(GOOD, top | {"user_memory_limit": "40MiB"})
    daemon.reload()
    assert user(lookup) == 90_000


def test_one_with_no_right_to_a_table_gets_no_tray(site, become):
    daemon = site.serve(GOOD, TOP | {"tables": {"t": {"width": 1, "readers": []}}})
    refusal = become()("""
        table = slotfeed.Table.__new__(slotfeed.Table)
        table.name, table._client = "t", daemon._client
        table.has(np.arange(100_000))
    """)
    assert "readers of any table" in refusal
    assert daemon.status()["memory"]["tables"] == 0


def test_a_writers_working_set_is_not_bound_by_the_budget(site, become):
    tables = {"t": {"width": 1000, "writers": [USER]}}
    site.serve(numbered(2000), TOP | {"tables": tables, "user_memory_limit": "4MiB"}, table="t")
    training = "with daemon.begin_pass('ctr') as working: result = working.rows.nbytes"
    assert become()(training) > 8 * MIB


def test_chunks_do_not_take_the_place_of_loads(site, become):
    edges = {"u2u*": "".join(f"{node} {node + 1}\n" for node in range(5000))}
    top = {"socket_group": GROUP}
    daemon = configure(
        site, edges, top, walk_len=2, window=1, once_sample_startid_len=1, sample_times_one_chunk=1
    ).start()
    refusal = become()("for chunk in daemon.chunks('ctr'): kept.append(chunk)")
    assert daemon.load("ctr").records
    assert f"uid {USER} keeps 4096 chunks, and max_chunks is 4096" in refusal


def test_a_stream_is_charged_to_the_user_who_reads_it(site, become):
    keys = {"files": [str(data(site, 24))], "mode": "stream", "shuffle_window": 100_000}
    daemon = site.serve(top=TOP, **keys)
    user = become()
    reading = "result = sum(batch.size for batch in daemon.reader('ctr', 100, shuffle={}))"
    assert f"user_memory_limit of uid {USER}" in user(reading.format(True))
    records = sum(batch.size for batch in daemon.reader("ctr", 100, shuffle=True))
    site.configure(top=TOP, stream_buffer="4MiB", **keys)
    daemon.reload()
    assert user(reading.format(False)) == records


def test_a_key_search_that_passes_the_askers_budget_fails_for_no_one_else(site, become):
    daemon = site.serve(numbered(100_000), TOP | {"user_memory_limit": "2MiB"})
    assert f"user_memory_limit of uid {USER}" in become()("daemon.find('ctr').keys()")
    assert len(daemon.find("ctr").keys().ids) > 100_000


def test_requests_that_are_never_finished_stop_at_the_budget(site, become):
    daemon = site.serve(GOOD, TOP)
    user = become()
    user("""
        import contextlib, socket as sockets, struct
        for _ in range(12):
            kept.append(client := sockets.socket(sockets.AF_UNIX))
            client.connect(socket)
            with contextlib.suppress(ConnectionError):
                client.sendall(struct.pack("I", 2**24) + bytes(2**23 - 4096))
    """)
    until(lambda: f"user_memory_limit of uid {USER}" in site.log())
    until(lambda: 2 < daemon.status()["connections"] <= 6)
    user("kept.clear(); client.close()")
    until(lambda: use_of(daemon)["bytes"] == 0)


KEEPING = {
    "handle": "kept.append(daemon.find('ctr'))",
    "reader": "kept.append(batches := iter(daemon.reader('ctr', 10))); next(batches)",
    "job": "daemon.reader('ctr', 10, job='j', rank=0, world=2).close()",
}


@pytest.mark.parametrize("road", KEEPING)
def test_an_old_pass_is_kept_until_a_load_needs_its_room(site, become, road):
    daemon = site.serve(top=TOP)
    user, path = become(), data(site, 24)
    daemon.load("ctr", path)
    assert user(KEEPING[road]) is None
    daemon.load("ctr", path)
    assert len(daemon.status()["passes"]) == 2
    newest = daemon.load("ctr", path)
    until(lambda: [each["id"] for each in daemon.status()["passes"]] == [newest.id])
    assert daemon.status()["failed_loads"] == 0
    until(lambda: f"taken from uid {USER}, who kept it beyond user_memory_limit" in site.log())
    if road == "reader":
        assert "evicted: a load needed room" in user("for batch in batches: pass")


def test_old_passes_do_not_take_every_place_of_a_pass(site, become):
    daemon = site.serve(GOOD, {"socket_group": GROUP, "max_passes": 5})
    user = become()
    for _ in range(10):
        user(KEEPING["handle"])
        daemon.load("ctr")
    assert "was released or replaced" in user("kept[0].describe()")
    assert user("kept[-1].describe()") is None
    with pytest.raises(slotfeed.LimitError, match="max_passes is 5"):
        _ = [daemon.load("ctr") for _ in range(6)]


def test_an_old_pass_within_the_budget_and_an_admins_are_never_evicted(site, become):
    datasets = {"ctr": {"slots": SLOTS, "admins": [USER + 1]}}
    daemon = site.serve(top=TOP | {"datasets": datasets})
    reader, admin = become(), become(USER + 1)
    for user, mib in (reader, 8), (admin, 24):
        daemon.load("ctr", data(site, mib))
        user(KEEPING["reader"])
    daemon.load("ctr", site.write("small", GOOD))
    assert 7 * MIB < use_of(daemon)["old_pass_bytes"] < 9 * MIB
    refusal = site.ctl("load", "ctr", data(site, 40), status=1).stderr
    assert f"uid {USER} uses" in refusal
    for user in reader, admin:
        assert user("for batch in batches: pass") is None
