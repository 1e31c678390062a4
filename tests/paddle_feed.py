"""Drives real Paddle's C++ feeds, for the peer tests and the benchmark."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from paddle.base import core

FEEDS = {
    "queue": ("MultiSlotDataset", "MultiSlotDataFeed"),
    "memory": ("MultiSlotDataset", "MultiSlotInMemoryDataFeed"),
    "slotrecord": ("SlotRecordDataset", "SlotRecordInMemoryDataFeed"),
    "views": ("MultiSlotDataset", "PaddleBoxDataFeed"),
}


def description(
    feed: str, slots: Sequence[dict[str, Any]], batch_size: int, command: str, more: str = ""
) -> str:
    def entry(slot: dict[str, Any]) -> str:
        shape = slot.get("shape")
        dense = (
            " ".join(["is_dense: true", *(f"shape: {n}" for n in (-1, *shape))]) if shape else ""
        )
        kind = slot.get("type", "uint64")
        return f'slots {{ name: "{slot["name"]}" type: "{kind}" is_used: true {dense} }}'

    entries = " ".join(map(entry, slots))
    return (
        f'name: "{FEEDS[feed][1]}" batch_size: {batch_size} pipe_command: "{command}" '
        f"multi_slot_desc {{ {entries} }} {more}"
    )


class Feed:
    """The dataset under `paddle.distributed`'s classes, with no variables or program around it."""

    def __init__(
        self,
        feed: str,
        slots: Sequence[dict[str, Any]],
        files: Sequence[object],
        batch_size: int,
        threads: int = 1,
        command: str = "",
        more: str = "",
        **settings: Any,
    ) -> None:
        """`more` is added to the description. Each setting is a `set_` method of the dataset."""
        self.names = [slot["name"] for slot in slots]
        self.batch_size = batch_size
        self.dataset = core.Dataset(FEEDS[feed][0])
        self.dataset.set_thread_num(threads)
        self.dataset.set_queue_num(threads)
        self.dataset.set_filelist(list(map(str, files)))
        self.dataset.set_data_feed_desc(description(feed, slots, batch_size, command, more))
        for name, value in settings.items():
            getattr(self.dataset, f"set_{name}")(value)
        self.dataset.create_channel()
        self.dataset.create_readers()

    def use_readers(self, count: int) -> None:
        self.dataset.dynamic_adjust_channel_num(count, False)
        self.dataset.dynamic_adjust_readers_num(count)

    def batches(self, first: Callable[[], object] = lambda: None) -> Iterator[dict[str, Any]]:
        """With one reader: Paddle calls several in turn, and loses their last round."""
        place = core.Place()
        place.set_place(core.CPUPlace())
        wrapper = core.IterableDatasetWrapper(
            self.dataset, self.names, [place], self.batch_size, False
        )
        wrapper._start()
        first()
        while True:
            try:
                yield wrapper._next()[0]
            except StopIteration:
                return
