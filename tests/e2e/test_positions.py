"""A reader's state when an iteration or a restore fails to start."""

import itertools
import pickle

import pytest
from harness import epoch, numbered, numbers, python

import slotfeed

ALL = list(range(200))


@pytest.fixture
def daemon(site):
    return site.serve(numbered(200), batch_size=4)


@pytest.mark.parametrize("restored", [False, True])
def test_iterating_after_the_daemons_death_keeps_the_position(site, daemon, restored):
    reader = daemon.reader("ctr")
    assert len(list(itertools.islice(reader, 5))) == 5
    state = reader.state_dict()
    site.kill()
    if restored:
        reader.load_state_dict(state)
    for _ in range(2):
        with pytest.raises(slotfeed.DisconnectedError):
            next(iter(reader))
        assert reader.state_dict() == state
    assert reader.state_dict(steps=0)["position"] == (20 if restored else 0)
    resumed = site.start().reader("ctr")
    resumed.load_state_dict(reader.state_dict())
    assert epoch(resumed) == ALL[20:]


def test_an_iterator_that_is_never_used_leaves_the_state_and_the_restore(daemon):
    reader = daemon.reader("ctr")
    batches = iter(reader)
    next(batches)
    unused = iter(reader)
    next(batches)
    assert reader.state_dict()["position"] == 8
    reader.load_state_dict(reader.state_dict())
    iter(reader)  # As frameworks do, to see whether it is iterable.
    resumed, fresh = iter(reader), iter(reader)
    assert [numbers(next(each))[0] for each in (unused, resumed, fresh)] == [0, 8, 0]
    assert reader.state_dict()["position"] == 4


def test_a_refused_state_changes_nothing(daemon):
    reader = daemon.reader("ctr")
    state = reader.state_dict() | {"epoch": 3, "position": 40}
    reader.load_state_dict(state)
    for wrong in {"epoch": -1, "position": 8}, {"epoch": 4, "position": 201}, {"seed": "1"}:
        with pytest.raises(slotfeed.InvalidError):
            reader.load_state_dict(state | wrong)
        assert reader.state_dict() == state
    assert epoch(reader) == ALL[40:]


def test_set_epoch_spares_an_iterator_that_exists_and_the_samplers_does_not(daemon):
    reader = daemon.reader("ctr", shuffle=True)
    orders = [(reader.set_epoch(number), epoch(reader))[1] for number in range(3)]
    batches = iter(reader)
    reader.set_epoch(0)
    assert epoch(batches) == orders[2]
    assert (reader.state_dict()["epoch"], reader.state_dict()["position"]) == (0, 0)
    batches = iter(reader)
    reader.sampler.set_epoch(1)
    assert epoch(batches) == orders[1]


def test_another_process_is_told_why_it_cannot_have_a_reader(site, daemon):
    reader = daemon.reader("ctr")
    for each in daemon, reader, iter(reader), daemon.find("ctr"), next(iter(reader)):
        with pytest.raises(TypeError, match="DataLoader worker"):
            pickle.dumps(each)
    script = """
        import os, sys, slotfeed
        daemon = slotfeed.connect(sys.argv[1])
        reader = daemon.reader("ctr")
        batches = iter(reader)
        if os.fork() == 0:
            for use in daemon.status, reader.__iter__, batches.__next__:
                try:
                    use()
                except slotfeed.DisconnectedError as error:
                    print(error)
        else:
            os.wait()
    """
    assert python(script, site.socket).communicate()[0].count("a forked process") == 3
