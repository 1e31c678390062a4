"""Random event logs, and the naive meaning of histories, sequences and seen items in them."""

import random
from typing import NamedTuple

ITEMS = 30
COLUMNS = "n,user,item,time,label,price,other,request"


class Event(NamedTuple):
    n: int
    user: int | None
    item: int
    time: int | None
    label: int
    price: float
    other: int
    request: int | None


def random_log(seed, count=300, users=12, times=25):
    """Times are in no order, and often tied. Some users are rare, and some cells empty."""
    draw = random.Random(seed)

    def mostly(value):
        return value if draw.random() > 0.03 else None

    return [
        Event(
            n,
            mostly(draw.randrange(users) if draw.random() > 0.1 else 100 + draw.randrange(users)),
            1 + int(ITEMS * draw.random() ** 2),
            mostly(draw.randrange(times) - 5),
            draw.randrange(2),
            draw.randrange(64) / 4,
            draw.choice([7, 2**40 + n]),
            mostly(draw.randrange(count // 4)),
        )
        for n in range(count)
    ]


def text_of(log):
    lines = (",".join("" if cell is None else str(cell) for cell in event) for event in log)
    return "\n".join([COLUMNS, *lines, ""])


def tags_of(item):
    return [] if item % 7 == 0 else list(range(item, item + item % 3))


def brand_of(item):
    return 0 if item % 7 == 0 else item + 500


def datasets_for(site, log, vocabularies=False, **keys):
    """The side table lacks every seventh item."""
    known = (item for item in range(1, ITEMS + 1) if item % 7)
    rows = (f"{i},{brand_of(i)},{'|'.join(map(str, tags_of(i)))}\n" for i in known)
    site.write("items", "item,brand,tags\n" + "".join(rows))
    site.write("events", text_of(log))
    one = {"shape": [1]}
    fitted = {"vocabulary": {"min_count": 6}} if vocabularies else {}
    slots = [
        {"name": "n", **one},
        {"name": "user", **fitted, **(one if vocabularies else {})},
        {"name": "item", **one, **fitted},
        {"name": "time", "used": False},
        {"name": "label", **one},
        {"name": "price", "type": "float", **one},
        {"name": "pair", "from": ["n", "other"], "shape": [2]},
        {"name": "request", "used": False},
    ]
    side = [{"name": "item"}, {"name": "brand", **one}, {"name": "tags", "split": "|"}]
    join = [{"on": "item", "dataset": "items"}]
    return {
        "ctr": {"files": "events", "format": "csv", "slots": slots, "join": join, **keys},
        "items": {"files": "items", "format": "csv", "slots": side},
    }


def serve(site, log, threads=2, **keys):
    datasets = datasets_for(site, log, **keys)
    return site.configure(top={"threads": threads, "datasets": datasets}).start()


def events_of(log, user, spec):
    """Those that a history can hold, oldest first."""
    found = [e for e in log if user is not None and e.user == user]
    found = [e for e in found if e.label == 1 or "where" not in spec]
    if "order" not in spec:
        return found
    return sorted((e for e in found if e.time is not None), key=lambda e: e.time)


def history_of(log, event, spec):
    def is_earlier(other):
        if "order" not in spec:
            return other.n < event.n
        if event.time is None:
            return False
        if "ties" in spec:
            return (other.time, other.n) < (event.time, event.n)
        return event.time - other.time > spec.get("gap", 0)

    return list(filter(is_earlier, events_of(log, event.user, spec)))[-spec["last"] :]


def random_history(draw):
    spec = {"by": "user", "of": ["n", "item", "price", "pair"], "last": draw.choice([1, 3, 50])}
    order = {"order": "time"}
    spec |= draw.choice(
        [{}, order, order | {"ties": "log"}, order | {"gap": draw.choice([1, 2.5])}]
    )
    return spec | draw.choice([{}, {"where": [["label", "==", 1]]}])


def flat(rows):
    return [value for row in rows for value in row]
