"""Readers in the workers of real DataLoaders."""

import subprocess
import warnings

import pytest
from harness import numbered, numbers, python
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import slotfeed


class Inherited(IterableDataset):
    def __init__(self, reader):
        self.reader = reader

    def __iter__(self):
        return map(numbers, self.reader)


class OpenedInWorker(IterableDataset):
    """Any warning comes back as an error. `share` gives the reader's options."""

    def __init__(self, socket, share):
        self.socket, self.share = socket, share

    def __iter__(self):
        warnings.simplefilter("error")
        with slotfeed.connect(self.socket) as daemon:
            for batch in daemon.reader("ctr", 8, **self.share(get_worker_info())):
                yield batch.torch()["b"].values


def served(site, workers, share):
    loader = DataLoader(OpenedInWorker(site.socket, share), batch_size=None, num_workers=workers)
    return [number for values in loader for number in values.tolist()]


def test_a_reader_in_each_worker_warns_unless_the_workers_have_shares(site, monkeypatch):
    site.serve(numbered(100))
    for share in {}, {"rank": 0, "world": 1}, {"rank": 1, "world": 3}:
        with pytest.raises(RuntimeWarning, match="every record is served 2 times"):
            served(site, 2, lambda info, share=share: share)
    assert served(site, 0, lambda info: {}) == served(site, 1, lambda info: {}) == list(range(100))

    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(RuntimeWarning, match="world=2 does not count them"):
        served(site, 2, lambda info: {"rank": 0, "world": 2})
    as_advised = [
        served(site, 2, lambda info, rank=rank: {"rank": rank * 2 + info.id, "world": 2 * 2})
        for rank in range(2)
    ]
    assert sorted(as_advised[0] + as_advised[1]) == list(range(100))


@pytest.mark.parametrize(
    ("method", "error", "cause"),
    [
        ("fork", slotfeed.DisconnectedError, "a forked process, such as a DataLoader worker"),
        ("spawn", TypeError, "such as a spawned DataLoader worker"),
    ],
)
def test_a_worker_cannot_inherit_a_reader_and_says_what_to_do(site, method, error, cause):
    dataset = Inherited(site.serve(numbered(8)).reader("ctr", 4))
    with pytest.raises(error, match=f"{cause}.*num_workers=0"):
        list(DataLoader(dataset, batch_size=None, num_workers=1, multiprocessing_context=method))
    assert list(DataLoader(dataset, batch_size=None, num_workers=0)) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_paddles_workers_are_warned_too(site):
    script = """
        import sys, paddle, slotfeed

        class Records(paddle.io.IterableDataset):
            def __iter__(self):
                with slotfeed.connect(sys.argv[1]) as daemon:
                    for batch in daemon.reader("ctr", 8):
                        yield batch["b"].values.copy()

        list(paddle.io.DataLoader(Records(), num_workers=2, use_shared_memory=False)())
    """
    site.serve(numbered(8))
    complaints = python(script, site.socket, stderr=subprocess.PIPE).communicate()[1]
    assert "every record is served 2 times" in complaints
