"""Global shuffles between three daemons, over a real MPI."""

import itertools
import json
import random
import struct

import pytest
import xxhash
from harness import GOOD, ROOT, SLOTS, epoch, lists_of, logkey, numbered, numbers, until

import slotfeed

UNEVEN = numbered(700), numbered(40, 700), None
LAST_BEFORE_COMMIT = 10  # Of the agreements in an exchange of one round.


def held_by(daemons, source="ctr"):
    return [epoch(daemon.reader(source, 64)) for daemon in daemons]


def routed(count, seed=0):
    hosts = [xxhash.xxh64_intdigest(struct.pack("<Q", n), seed) % 3 for n in range(count)]
    return [[n for n in range(count) if hosts[n] == host] for host in range(3)]


def settle(daemons):
    until(lambda: all(len(daemon.status()["passes"]) == 1 for daemon in daemons))


def test_records_go_where_the_seed_says_under_one_id_and_the_source_is_freed(linked_hosts):
    daemons = linked_hosts.serve(*UNEVEN, top={"tables": {"t": {"width": 1}}}, table="t")
    pass_id = linked_hosts.exchange("--seed", 5)
    with pytest.raises(slotfeed.InvalidError, match="a table does not"):
        daemons[0].begin_pass(pass_id, rank=0, world=3)
    assert held_by(daemons, pass_id) == held_by(daemons) == routed(740, 5)
    settle(daemons)
    assert "host 2 of 3, with 740 records in all" in linked_hosts.sites[2].ctl("status").stdout
    again = linked_hosts.exchange("--seed", 6)
    assert sorted(itertools.chain(*held_by(daemons, again))) == list(range(740))
    with pytest.raises(slotfeed.NotFoundError):
        until(lambda: daemons[0].reader(pass_id).close())


def test_hosts_share_one_list_by_size_in_any_order_of_ranks(hosts):
    sizes, first = [300, 20, 30, 250, 100, 100, 100], 0
    for number, size in enumerate(sizes):
        hosts.sites[0].write(f"../data/{number}", numbered(size, first))
        first += size
    for number, site in enumerate(hosts.sites):
        site.environment["NODE"] = str(number)
        share = {"host": "$NODE", "hosts": 3}
        hosts.daemons.append(site.serve(top={"threads": number + 1}, files="../data", share=share))
    assert [len(part) for part in held_by(hosts.daemons)] == [300, 300, 300]
    with pytest.raises(slotfeed.InvalidError, match="ranks would miss records"):
        hosts.daemons[0].reader("ctr", rank=0, world=3)
    assert "both have the share of host 1" in hosts.refusal(order=[0, 1, 1])
    assert "a share of 3 hosts, and 2 are here" in hosts.refusal(order=[0, 1])
    assert held_by(hosts.daemons, hosts.exchange(order=[2, 0, 1])) == routed(900)

    hosts.daemons[0].load("ctr")
    assert "different passes to start from" in hosts.refusal()
    hosts.sites[0].write("../data/7", numbered(1, 900))
    for daemon in hosts.daemons[1:]:
        daemon.load("ctr")
    assert "different lists of files" in hosts.refusal()
    for daemon in hosts.daemons:
        daemon.load("ctr", hosts.folder / "data/7")
    assert held_by(hosts.daemons, hosts.exchange()) == [[900] * len(part) for part in routed(1)]


def merged_lines():
    """Halves of records, which belong to page views, far apart and with some missing."""
    chance = random.Random(1)
    keys = [logkey(n // 4, rank=n % 4) for n in range(400)]
    lines = [f"1 {key} 1 0 1 {n + 1} 0 2 1 1\n" for n, key in enumerate(keys)]
    lines += [f"1 {key} 1 0 0 1 {n + 1} 2 {n} 2\n" for n, key in enumerate(keys) if n % 50]
    chance.shuffle(lines)
    return lines


@pytest.mark.parametrize("share", [False, True])
def test_merging_and_page_views_come_out_as_on_one_host(hosts, site, share):
    keys = {"prefix": ["logkey"], "merge_by_ins_id": True, "page_views": True}
    lines = merged_lines()

    def views(daemon):
        return [
            [lists_of(batch, name) for name in ("a", "b", "d", "rank_offset")]
            for batch in daemon.reader("ctr", 1, phase="join")
            if batch.size
        ]

    wanted = views(site.serve("".join(lines), **keys))
    daemons = hosts.serve(
        lines[0], "".join(lines[1:500]), "".join(lines[500:]), share=share, **keys
    )
    if share:
        with pytest.raises(slotfeed.InvalidError, match="merged by slotfeed-exchange"):
            daemons[1].reader("ctr")
    assert "would part what page_views joins" in hosts.refusal("--by", "ins_id")
    for _ in range(2):
        hosts.exchange()
        assert sorted(itertools.chain(*map(views, daemons))) == sorted(wanted)
    assert len({len(daemon.reader("ctr", 7, phase="join")) for daemon in daemons}) == 1


@pytest.mark.parametrize("by", ["ins_id", "uid"])
def test_keys_route_by_xxh64(hosts, by):
    lines = [f"1 id{n % 17} 1 0 1 {n % 17} 1 {n} 2 0 0\n" for n in range(90)]
    daemons = hosts.serve(
        *("".join(lines[n::3]) for n in range(3)), prefix=["ins_id"], uid_slot="a"
    )
    assert "needs logkey" in hosts.refusal("--by", "search_id")
    hosts.exchange("--by", by)
    for host, daemon in enumerate(daemons):
        keys = [f"id{n}".encode() if by == "ins_id" else struct.pack("<Q", n) for n in range(17)]
        wanted = [n for n in range(90) if xxhash.xxh64_intdigest(keys[n % 17]) % 3 == host]
        assert sorted(n for batch in daemon.reader("ctr") for n in batch["b"].values) == wanted


def skewed(hosts):
    """One host gets most, one a few, and one nothing."""
    lines = [f"1 {'ab'[n % 9 == 0]} {line}\n" for n, line in enumerate(numbered(500).splitlines())]
    daemons = hosts.serve("".join(lines[:100]), "".join(lines[100:]), None, prefix=["ins_id"])
    pass_id = hosts.exchange("--by", "ins_id", "--seed", 1)
    assert sorted(daemon.find("ctr").records for daemon in daemons) == [0, 56, 444]

    def readers(each, size, **options):
        ranks = range(3 * each)
        options |= {"world": len(ranks), "shuffle": True, "seed": 3}
        return [daemons[rank // each].reader(pass_id, size, rank=rank, **options) for rank in ranks]

    return readers


def real(steps):
    return [n for step in steps for batch in step for n in numbers(batch)[: batch.real]]


def test_every_rank_on_every_host_takes_the_same_steps_and_resumes(hosts):
    readers = skewed(hosts)
    for tail in "spread", "pad":
        ranks = readers(2, 10, tail=tail)
        steps = list(zip(*ranks, strict=True))
        assert sorted(real(steps)) == list(range(500))
        assert {len(reader) for reader in ranks} == {len(steps)} == {23}
        assert max(batch.size for step in steps for batch in step) == 10
        (state,) = {json.dumps(reader.state_dict(steps=7)) for reader in ranks}
        resumed = readers(3, 4, tail=tail)
        for reader in resumed:
            reader.load_state_dict(json.loads(state))
        assert sorted(real([*steps[:7], *zip(*resumed, strict=True)])) == list(range(500))
    assert {len(list(reader)) for reader in readers(1, 10, tail="drop")} == {0}
    assert min(len(daemon.find("ctr").keys().ids) for daemon in hosts.daemons) == 0
    with pytest.raises(slotfeed.InvalidError, match="world counts the ranks of all"):
        hosts.daemons[0].reader("ctr", rank=0, world=2)


def test_a_stored_state_resumes_on_as_many_hosts_and_on_no_other_number(hosts):
    stored = json.loads((ROOT / "tests/fixtures/cluster-state-1.json").read_text())
    daemons = hosts.serve(*UNEVEN)

    def resume():
        reader = daemons[1].reader("ctr", 5, shuffle=True, seed=7)
        reader.load_state_dict(stored["state"])
        return numbers(next(iter(reader)))

    hosts.exchange(order=[0, 1])
    with pytest.raises(slotfeed.InvalidError, match="hosts is 3 and this reader's is 2"):
        resume()
    for daemon in daemons[:2]:
        daemon.load("ctr")
    hosts.exchange()
    assert resume() == stored["next"]


def test_all_for_one_host_goes_in_bounded_rounds(hosts):
    line = f"1 key 1 0 4000{' 18446744073709551615' * 4000} 1 %d 2 0 0\n"
    text = "".join(line % n for n in range(600))
    daemons = hosts.serve(text, text, text, prefix=["ins_id"])
    hosts.exchange("--by", "ins_id")
    found = [[n for b in d.reader("ctr", slots="b") for n in b["b"].values] for d in daemons]
    assert sorted(found) == [[], [], [*range(600)] * 3]


# ---- Failures ----


def test_hosts_that_disagree_move_nothing(hosts):
    daemons = hosts.serve(GOOD, GOOD, GOOD)
    hosts.sites[1].configure(GOOD, slots=[*SLOTS[:3], SLOTS[3] | {"name": "e"}]).ctl("reload")
    assert "ranks 0 and 1 have different slots" in hosts.refusal()
    assert {daemon.status()["loads"] for daemon in daemons} == {1, 2}
    daemons[2].release("ctr")
    assert "host 2" in (refusal := hosts.refusal()) and "has no pass" in refusal
    hosts.sites[0].stop()
    assert "cannot connect" in hosts.refusal("--timeout", 12)


def test_a_host_without_room_and_a_damaged_parcel_fail_all_and_change_nothing(hosts):
    daemons = hosts.serve(*UNEVEN)
    assert "checksum of what host 0 sent" in hosts.refusal(TRAP_RANK=0, TRAP_AT="data")
    hosts.sites[2].configure(top={"memory_limit": "1MiB"}, files=[]).ctl("reload")
    assert "memory_limit" in hosts.refusal()
    assert held_by(daemons[:2]) == [list(range(700)), list(range(700, 740))]
    until(lambda: [len(daemon.status()["passes"]) for daemon in daemons] == [1, 1, 0])


def test_after_a_kill_at_any_step_it_can_be_run_again(hosts):
    daemons, states = hosts.serve(*UNEVEN), set()
    for step in itertools.count(5):
        trap = {"TRAP_RANK": 1, "TRAP_AT": step, "TRAP_COMMAND": "kill -KILL $PPID"}
        if not hosts.run_exchange(status=None, **trap).returncode:
            break
        passes = [daemon.status()["passes"] for daemon in daemons]
        clusters = [next((p["cluster"] for p in each if "cluster" in p), {}) for each in passes]
        states.add((clusters[1].get("committed", False), clusters[1].get("finished", False)))
        if not clusters[1].get("finished"):
            assert held_by(daemons, hosts.exchange()) == routed(740)
        daemons[2].release("ctr")
        for daemon in daemons[:2]:
            daemon.load("ctr")
    assert states == {(False, False), (True, False), (True, True)}


def test_a_daemon_that_dies_in_the_commit_is_brought_up_to_the_rest(hosts):
    daemons = hosts.serve(*UNEVEN)
    kill = f"kill -KILL {hosts.sites[1].process.pid}"
    assert "host 1" in hosts.refusal(TRAP_RANK=1, TRAP_AT=LAST_BEFORE_COMMIT, TRAP_COMMAND=kill)
    assert "has not finished" in hosts.sites[0].ctl("status").stdout
    hosts.sites[1].kill()
    daemons[1] = hosts.sites[1].start()
    assert held_by(daemons, hosts.exchange()) == routed(740)
    settle(daemons)


@pytest.mark.parametrize("mishap", ["kill", "cut"])
@pytest.mark.timed
def test_a_dead_rank_or_a_cut_link_ends_it_in_time_and_it_can_be_run_again(linked_hosts, mishap):
    daemons = linked_hosts.serve(*UNEVEN)
    command = linked_hosts.cutting(1) if mishap == "cut" else "kill -KILL $PPID"
    failure = linked_hosts.refusal(
        "--timeout", 5, TRAP_RANK=1, TRAP_AT="data", TRAP_COMMAND=command
    )
    assert mishap == "kill" or "did not answer within --timeout" in failure
    until(lambda: [len(daemon.status()["passes"]) for daemon in daemons] == [1, 1, 0])
    linked_hosts.mend(1)
    assert held_by(daemons, linked_hosts.exchange()) == routed(740)
