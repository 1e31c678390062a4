"""Begin pass and end pass."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import python, until

import slotfeed


def serve(site, **keys):
    site.write("next", "2 4 5\n")
    tables = {"t": {"width": 1, "learning_rate": 1} | keys}
    daemon = site.serve("5 9 4 9 6 3\n", {"tables": tables}, slots=[{"name": "a"}], table="t")
    return daemon, daemon.table("t")


def contents(table):
    return {
        key: row[0] for key, row in zip(*(part.tolist() for part in table.items()), strict=True)
    }


def test_the_next_pass_sees_the_updates_though_it_was_prepared_before(site):
    daemon, table = serve(site)
    first = daemon.find("ctr").wait()
    following = daemon.load("ctr", site.folder / "next")
    assert following.keys().ids.tolist() == [4, 5]
    with daemon.begin_pass(first) as working:
        assert (working.keys.tolist(), working.counts.tolist()) == ([3, 4, 6, 9], [1, 1, 1, 2])
        for batch in daemon.reader(first, keys="rows"):
            working.rows[batch["@rows"].values, 0] = batch["a"].values
        assert len(table) == 0
    with daemon.begin_pass("ctr") as working:
        assert working.rows.tolist() == [[4], [0], [0]]
        working.rows += 10
    assert contents(table) == {3: 3, 4: 14, 5: 10, 6: 6, 9: 9}
    commit = {"number": 2, "dataset": "ctr", "fingerprint": following.describe()["fingerprint"]}
    assert table.describe()["last_commit"] == commit


def test_only_rank_0_commits_and_no_one_else_writes_meanwhile(site):
    daemon, table = serve(site)
    zero, one = (daemon.begin_pass("ctr", rank=rank, world=2) for rank in (0, 1))
    zero.rows[:], one.rows[:] = 1, 2
    writes = [table.clear, lambda: table.set([4], [[7]]), lambda: table.push([4], [[7]])]
    for write in (*writes, lambda: one.end(write=True)):
        with pytest.raises(slotfeed.DeniedError, match="commit"):
            write()
    with pytest.raises(slotfeed.InvalidError, match="end it first"):
        daemon.begin_pass("ctr", rank=0, world=2)
    assert "is open" in site.ctl("status").stdout
    zero.end()
    one.end()
    assert contents(table) == dict.fromkeys([3, 4, 6, 9], 1)
    with pytest.raises(slotfeed.DeniedError, match="has ended"):
        zero.end(write=True)


@pytest.mark.parametrize("split", [False, True])
def test_ranks_at_their_own_pace_start_each_pass_from_the_same_rows(site, split):
    _, table = serve(site)

    def train(rank):
        daemon = site.connect()
        for number in range(30):
            with daemon.begin_pass("ctr", rank=rank, world=3, split=split) as working:
                steps = (working.keys % 3 if split else working.keys * 0) + 1
                assert (working.rows[:-1, 0] == steps * number).all()
                working.rows += rank + 1

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(train, range(3)))
    assert contents(table) == {3: 30, 4: 60 if split else 30, 6: 30, 9: 30}


@pytest.mark.parametrize("dying", [0, 1])
def test_a_rank_that_dies_leaves_the_table_as_the_last_end_left_it(site, dying):
    daemon, table = serve(site)
    with daemon.begin_pass("ctr") as working:
        working.rows += 1
    script = """
        import sys, slotfeed
        daemon = slotfeed.connect(sys.argv[1])
        working = daemon.begin_pass("ctr", rank=int(sys.argv[2]), world=2, split=True)
        working.rows += 5
        print("training")
        input()
    """
    with python(script, site.socket, dying) as trainer, ThreadPoolExecutor(1) as pool:
        assert trainer.stdout.readline() == "training\n"
        working = daemon.begin_pass("ctr", rank=1 - dying, world=2, split=True)
        working.rows += 5
        ending = pool.submit(working.end)
        trainer.kill()
        with pytest.raises(slotfeed.CancelledError, match=f"rank {dying} left"):
            ending.result()
    assert contents(table) == dict.fromkeys([3, 4, 6, 9], 1)
    assert daemon.begin_pass("ctr").rows[0] == 1


def test_an_exception_a_dropped_set_and_an_end_without_writing_all_close_the_pass(site):
    daemon, table = serve(site)
    with pytest.raises(ZeroDivisionError), daemon.begin_pass("ctr") as working:
        working.rows += 1 / 0
    daemon.begin_pass("ctr").rows += 1
    daemon.begin_pass("ctr").end(write=False)
    assert (len(table), table.describe()["open_pass"]) == (0, None)
    daemon.close()
    watcher = site.connect()
    until(lambda: watcher.status()["memory"]["tables"] == 0)


def test_a_job_that_lost_its_committer_does_not_keep_the_pass_open(site):
    daemon, table = serve(site)
    with site.connect() as other:
        other.begin_pass("ctr", rank=1, world=2).end()
        assert table.describe()["open_pass"]
    assert len(daemon.begin_pass("ctr")) == 4


def test_ranks_that_disagree_or_never_come_are_not_waited_for(site):
    daemon, table = serve(site, max_rank_wait=0.1)
    zero = daemon.begin_pass("ctr", rank=0, world=2)
    for source, split in (daemon.find("ctr"), True), (daemon.load("ctr"), False):
        with pytest.raises(slotfeed.InvalidError, match="all ranks must do the same"):
            daemon.begin_pass(source, rank=1, world=2, split=split)
    with pytest.raises(slotfeed.CancelledError, match="ranks that have not begun"):
        zero.end()
    assert (len(table), table.describe()["open_pass"]) == (0, None)


def test_frozen_and_rare_keys_are_zeros_and_get_no_row(site):
    daemon, table = serve(site, min_count=2, init_range=1)
    with daemon.begin_pass("ctr", frozen=True) as working:
        assert not working.commits and not working.rows.any()
    assert not table.get([9]).any()
    with daemon.begin_pass("ctr") as working:
        assert (working.rows[:, 0] != 0).tolist() == [False, False, False, True, False]
        working.rows[:] = 5
    table.push([9, 4], [[1], [1]])
    assert (contents(table), table.describe()["ignored_gradients"]) == ({9: 4}, 1)
    table.clear()
    table.admit("ctr")
    assert list(contents(table)) == [9]


def test_a_pass_that_cannot_fit_is_refused_before_it_is_trained(site):
    daemon, table = serve(site, capacity=3)
    with pytest.raises(slotfeed.LimitError, match="4 rows would pass the capacity"):
        daemon.begin_pass("ctr")
    table.set([1], [[1]])


def test_a_released_pass_can_still_be_written_back(site):
    daemon, table = serve(site)
    with daemon.begin_pass("ctr") as working:
        daemon.release("ctr")
        working.rows += 1
    assert len(table) == 4
    until(lambda: not daemon.status()["passes"])
