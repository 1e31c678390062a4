"""Histories, sequences and padding, against the naive model in event_model.py."""

import json
import random

import pytest
from event_model import (
    Event,
    brand_of,
    datasets_for,
    events_of,
    flat,
    history_of,
    random_history,
    random_log,
    serve,
    tags_of,
    text_of,
)
from harness import lists_of, records_of

import slotfeed

PAST = {"by": "user", "order": "time", "of": ["n", "item"], "last": 4}
SPLITS = {"valid": {"fraction": 0.3}, "train": {}}


@pytest.mark.parametrize("seed", range(8))
def test_histories_are_the_models(site, seed):
    draw, log = random.Random(seed), random_log(seed)
    histories = {name: random_history(draw) for name in "abc"}
    keys = {"splits": SPLITS, "fit": {"split": "train"}, "vocabularies": seed % 2}
    daemon = serve(site, log, 1 + seed % 3, histories=histories, **keys)
    ids = flat(records_of(daemon)["item"])
    split = draw.choice([None, *SPLITS])
    found = records_of(daemon, batch_size=draw.randint(1, 90), shuffle=True, split=split)
    for name, spec in histories.items():
        expected = [history_of(log, log[n], spec) for (n,) in found["n"]]
        assert any(expected)
        for column, values_of in {
            "n": lambda e: [e.n],
            "item": lambda e: [ids[e.n]],
            "price": lambda e: [e.price],
            "pair": lambda e: [e.n, e.other],
            "item.brand": lambda e: [brand_of(e.item)],
            "item.tags": lambda e: tags_of(e.item),
        }.items():
            assert found[f"{name}.{column}"] == [flat(map(values_of, es)) for es in expected]


def test_a_log_of_many_stripes_gives_one_result_at_any_thread_count(site):
    log = random_log(1, 140_000, users=9000, times=1000)
    found = records_of(serve(site, log, 3, histories={"past": PAST}), slots=["past.n"])["past.n"]
    by_user = {}
    for event in log:
        by_user.setdefault(event.user, []).append(event)
    for event in log[::37]:
        assert found[event.n] == [e.n for e in history_of(by_user[event.user], event, PAST)]


@pytest.mark.parametrize("seed", range(3))
def test_a_change_to_later_events_changes_no_earlier_record(site, seed):
    log = [event for event in random_log(seed) if event.time is not None]
    daemon = serve(site, log, histories={"past": PAST, "tied": PAST | {"ties": "log"}})

    def earlier_records():
        found = records_of(daemon)
        early = {event.n for event in log if event.time <= 8}
        return [row for row in zip(*found.values(), strict=True) if row[0][0] in early]

    before = earlier_records()
    changed = [
        e if e.time <= 8 else e._replace(item=1, user=e.n % 5)
        for e in log
        if e.time <= 8 or e.n % 3
    ]
    daemon.load("ctr", site.write("changed", text_of(changed)))
    assert earlier_records() == before != []


@pytest.mark.parametrize("seed", range(6))
def test_a_sequence_is_a_users_last_events_in_the_split(site, seed):
    draw, log = random.Random(seed), random_log(seed)
    spec = random_history(draw)
    daemon = serve(site, log, histories={"past": spec}, splits=SPLITS, vocabularies=seed % 2)
    for split in (None, *SPLITS):
        members = set(flat(records_of(daemon, split=split)["n"]))
        users = {event.user for event in log}
        sequences = ([e for e in events_of(log, u, spec) if e.n in members] for u in users)
        expected = [events[-spec["last"] - 1 :] for events in sequences if len(events) > 1]
        expected.sort(key=lambda events: events[-1].n)
        found = records_of(daemon, split=split, sequences="past", batch_size=5)
        assert found["n"] == [[events[-1].n] for events in expected]
        assert found["past.n"] == [[e.n for e in events[:-1]] for events in expected]
        assert found["next.n"] == [[e.n for e in events[1:]] for events in expected]
        assert found["next.item.brand"] == [[brand_of(e.item) for e in es[1:]] for es in expected]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("int32_ids", [False, True])
def test_padding_keeps_the_last_values_of_any_list(site, side, int32_ids):
    log = [event._replace(other=5) for event in random_log(0)]
    daemon = serve(site, log, histories={"past": PAST | {"of": ["item", "price", "pair"]}})
    pad = {"past.item": 3, "past.price": 6, "past.pair": 2, "item.tags": 1, "user": 2}
    plain = records_of(daemon)
    found = records_of(daemon, pad=pad, pad_side=side, int32_ids=int32_ids, batch_size=70)
    plain["past.pair"] = [[r[i : i + 2] for i in range(0, len(r), 2)] for r in plain["past.pair"]]

    def padded(row, length, filler):
        row, rest = row[-length:], [filler] * (length - len(row))
        return rest + row if side == "left" else row + rest

    for name, length in pad.items():
        zero = [0, 0] if name == "past.pair" else 0
        assert found[name] == [padded(row, length, zero) for row in plain[name]]
        assert found[f"{name}.mask"] == [
            padded([True] * len(r), length, False) for r in plain[name]
        ]
    schema = daemon.reader("ctr", pad=pad).schema
    assert schema["past.item"] == slotfeed.Slot("past.item", "uint64", (3,), 30)
    assert schema["past.pair.mask"] == slotfeed.Slot("past.pair.mask", "bool", (2,), None)
    with daemon.reader("ctr", slots=["past.item"], pad={"past.item": 3}) as reader:
        assert list(next(iter(reader))) == ["past.item", "past.item.mask"]


def test_a_stream_pads_and_the_command_line_takes_the_options(site):
    site.configure(
        "a\n1|2|3\n4\n", format="csv", mode="stream", slots=[{"name": "a", "split": "|"}]
    )
    found = site.columns("--pad", '{"a": 2}', "--pad-side", "left")
    assert found == {"a": [[2, 3], [0, 4]], "a.mask": [[True, True], [False, True]]}
    assert "pad: is not JSON" in site.ctl("dump", "ctr", "--pad", "a=2", status=1).stderr
    with pytest.raises(slotfeed.InvalidError, match="a stream has no negatives"):
        site.start().reader("ctr", negatives={"slot": "a"})


def test_sequences_have_ranks_and_checkpoints_of_their_own(site):
    daemon = serve(site, random_log(2, users=40), histories={"past": PAST, "other": PAST})
    options = {"sequences": "past", "shuffle": True}
    first = daemon.reader("ctr", 7, **options)
    found = next(iter(first))["n"].values.ravel().tolist()
    for rank in range(3):
        reader = daemon.reader("ctr", 4, rank=rank, world=3, **options)
        reader.load_state_dict(first.state_dict())
        found += flat(batch["n"].values.ravel().tolist() for batch in reader)
    assert sorted(found) == flat(records_of(daemon, sequences="past")["n"])
    assert len(found) == daemon.find("ctr").describe()["histories"]["past"]["sequences"]
    with pytest.raises(slotfeed.InvalidError, match="fingerprint"):
        daemon.reader("ctr", sequences="other", shuffle=True).load_state_dict(first.state_dict())


@pytest.mark.parametrize("seed", range(4))
def test_serving_makes_the_same_columns_of_the_events_that_a_caller_gives(site, seed):
    log = random_log(seed)
    spec = random_history(random.Random(seed))
    daemon = serve(site, log, histories={"past": spec}, vocabularies=seed % 2)
    daemon.export("ctr", path := site.folder / "export")
    slots = ["item", "past.item", "past.price", "past.pair", "past.item.brand", "past.item.tags"]
    options = {"pad": {"past.item": 5, "past.pair": 2}, "pad_side": "left"}
    expected = records_of(daemon, slots=slots, **options)
    transform = slotfeed.Transform(path, slots, **options)
    requests = [
        {
            "item": event.item,
            "past": [e._asdict() for e in history_of(log, event, spec | {"last": 60})],
        }
        for event in log
    ]
    for batch in (transform(requests), transform.json(map(json.dumps, requests))):
        assert {name: lists_of(batch, name) for name in batch} == expected
    assert lists_of(transform({"item": 1, "past": []}), "past.price") == [[]]
    for records, message in (
        ([{"item": 1}], "record 1: 'past' must be a list of events"),
        ([{"item": 1, "past": [4]}], "record 1: 'past' must be a list of events"),
        ([{"item": 1, "past": [log[0]._asdict() | {"price": "x"}]}], "events of 'past'.*'price'"),
        ("item\n1\n", "needs dicts or JSON"),
    ):
        with pytest.raises(slotfeed.Error, match=message):
            transform(records)
    assert "past.item" not in slotfeed.Transform(path)(log[0]._asdict())


def test_an_exchange_brings_each_user_to_one_host(hosts):
    log = [event._replace(time=event.n * 7 % 300) for event in random_log(3)]
    for number, site in enumerate(hosts.sites):
        share = {"host": number, "hosts": 3}
        datasets = datasets_for(
            site, log, True, histories={"past": PAST}, groups={"by": "user"}, share=share
        )
        for part in range(3):
            site.write(f"parts/{part}", text_of(log[part::3]))
        datasets["ctr"]["files"] = "parts"
        hosts.daemons.append(site.configure(top={"datasets": datasets}).start())
    negatives = {"slot": "item", "count": 9, "exclude_by": "user"}
    with pytest.raises(slotfeed.InvalidError, match="run slotfeed-exchange first"):
        hosts.daemons[0].reader("ctr", slots=["past.n"])
    assert hosts.sites[0].check()["records"] == 100
    assert "would part what history 'past' joins: route by user" in hosts.refusal("--by", "random")
    hosts.exchange("--by", "user")
    parts = [records_of(daemon, negatives=negatives) for daemon in hosts.daemons]
    found = {name: flat(part[name] for part in parts) for name in parts[0]}
    ids = dict(zip(flat(found["n"]), flat(found["item"]), strict=True))
    assert sorted(ids) == list(range(300))
    for (n,), past, drawn in zip(found["n"], found["past.n"], found["negative.item"], strict=True):
        assert past == [event.n for event in history_of(log, log[n], PAST)]
        assert not set(drawn) & {ids[event.n] for event in events_of(log, log[n].user, {})}

    users = {event.user for event in log} - {None}
    sequences = [[e.n for e in events_of(log, user, PAST)][-PAST["last"] - 1 :] for user in users]
    assert sorted(in_equal_steps(hosts, "next.n", sequences="past")) == sorted(
        events[1:] for events in sequences if len(events) > 1
    )
    alone = sum(event.user is None for event in log)
    offsets = in_equal_steps(hosts, "group_offsets", grouped=True)
    assert sum(offset > 0 for offset in offsets) == len(users) + alone


def in_equal_steps(hosts, column, **options):
    """A column's rows from one rank on each host."""
    readers = [
        daemon.reader("ctr", 2, rank=rank, world=3, shuffle=True, **options)
        for rank, daemon in enumerate(hosts.daemons)
    ]
    ranks = [[lists_of(batch, column) for batch in reader] for reader in readers]
    assert {*map(len, ranks), *map(len, readers)} == {len(ranks[0])}
    return flat(flat(ranks))


def test_an_exchange_brings_each_group_to_one_host(hosts):
    log = random_log(3)
    for number, site in enumerate(hosts.sites):
        share = {"host": number, "hosts": 3}
        datasets = datasets_for(site, log, True, groups={"by": "user"}, share=share)
        for part in range(3):
            site.write(f"parts/{part}", text_of(log[part::3]))
        datasets["ctr"]["files"] = "parts"
        hosts.daemons.append(site.configure(top={"datasets": datasets}).start())
    assert "would part groups: route by user" in hosts.refusal("--by", "item")
    hosts.exchange()
    found = [
        sorted(flat(lists_of(batch, "n")))
        for daemon in hosts.daemons
        for batch in daemon.reader("ctr", 1, grouped=True)
    ]
    expected = {}
    for event in log:
        expected.setdefault(-1 - event.n if event.user is None else event.user, []).append(event.n)
    assert sorted(filter(None, found)) == sorted(expected.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequences": "x"}, "has no history 'x'"),
        ({"grouped": True}, 'needs a dataset with "groups"'),
        ({"pad": {"past.x": 3}}, "no column 'past.x'"),
        ({"pad": {"label": 3}}, "'label' is not a list"),
        ({"pad": {"past.n": 0}}, "pad.past.n: "),
        ({"pad": {"past.n": 2}, "slots": ["n"]}, "not among the slots"),
        ({"pad": ["past.n"]}, "pad: must be an object"),
        ({"pad_side": "up"}, "right or left"),
        ({"negatives": {"slot": "price"}}, "negatives.slot: there is no slot 'price' of ids"),
        ({"negatives": {"slot": "item", "n": 2}}, "negatives.n: "),
        ({"negatives": {"slot": "item", "power": -1}}, "negatives.power: "),
        ({"negatives": {"slot": "item", "shared": True, "exclude_by": "user"}}, "no one user's"),
        ({"negatives": {"slot": "label"}, "sequences": "past"}, 'lists in "of"'),
        ({"seen": {"slot": "item"}}, "seen.by: is required"),
        ({"balance": {"slot": "label"}}, "balance.slot: 'label' is neither"),
        ({"balance": {"slot": "past.n", "power": 0}}, "balance.power: "),
    ],
)
def test_an_option_that_cannot_work_is_refused(site, options, message):
    daemon = serve(
        site, [Event(n, 1, 1, n, 0, 0, 0, 0) for n in range(3)], histories={"past": PAST}
    )
    with pytest.raises(slotfeed.Error, match=message):
        daemon.reader("ctr", **options)


def test_check_counts_only_the_datasets_own_slots(site):
    site.configure(top={"datasets": datasets_for(site, random_log(0), histories={"past": PAST})})
    found = {slot["name"]: slot.get("values") for slot in site.check()["slots"]}
    assert (found["n"], found["pair"], found["time"]) == (300, 600, None)


def test_an_event_with_a_list_fails_the_load(site):
    histories = {"past": {"by": "u", "of": ["a"], "last": 2}}
    slots = [{"name": "u"}, {"name": "a", "split": "|"}]
    site.configure("u,a\n1,2\n1,3|4\n", format="csv", slots=slots, histories=histories)
    assert "record 2 has 2 values of slot 'a'" in site.failure()
