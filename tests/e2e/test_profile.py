"""`slotfeedctl profile` and `vocabulary`, against plain Python."""

import json
import math
import statistics
from collections import Counter
from html.parser import HTMLParser
from random import Random

import feature_model as model
import pytest

MODES = ["memory", "stream"]
SPLITS = {"valid": {"where": [["time", ">=", 30]]}, "train": {}}
EVENT_SLOTS = [
    {"name": "row", "shape": [1]},
    {"name": "user", "shape": [1], "vocabulary": {"min_count": 6}},
    {"name": "item", "shape": [1], "vocabulary": {"max_size": 20}},
    {"name": "cart", "split": "|", "vocabulary": "item", "max_length": 2},
    {"name": "city", "vocabulary": {}},
    {"name": "time", "shape": [1]},
    {
        "name": "price",
        "type": "float",
        "shape": [1],
        "clip": [0, 40],
        "standardize": True,
        "default": -9,
    },
    {"name": "age", "shape": [1], "default": 0},
    {"name": "label", "type": "float", "shape": [1]},
]


def profile(site, *arguments):
    report = json.loads(site.ctl("profile", *arguments, "--json").stdout)
    report["slots"] = {slot["name"]: slot["parts"] for slot in report["slots"]}
    return report


def drifts(report):
    return {each["slot"]: each["drift"] for each in report["drift"]["ranking"]}


def tables(site, slots, rows_by_name, **keys):
    """Configures a CSV dataset for each list of rows."""
    header = ",".join(slot["name"] for slot in slots) + "\n"
    for name, rows in rows_by_name.items():
        site.write(f"{name}.csv", header + "".join(",".join(map(str, r)) + "\n" for r in rows))
    common = {"format": "csv", "slots": slots, **keys}
    site.configure(top={"datasets": {n: {"files": f"{n}.csv", **common} for n in rows_by_name}})


def configure_events(site, **keys):
    events = model.random_events(Random(3), 1500)
    model.write_csv(site.folder / "events.csv", events)
    model.write_csv(site.folder / "items.csv", model.ITEMS)
    join = [{"on": on, "dataset": "items", "key": "item"} for on in ("item", "cart")]
    datasets = {
        "items": {"format": "csv", "files": "items.csv", "slots": model.ITEM_SLOTS},
        "events": {"format": "csv", "files": "events.csv", "slots": EVENT_SLOTS, "join": join}
        | {"splits": SPLITS, "fit": {"split": "train"}, **keys},
    }
    site.configure(top={"datasets": datasets})
    return {
        "train": [event for event in events if event["time"][0] < 30],
        "valid": [event for event in events if event["time"][0] >= 30],
    }


def values_of(events, slot):
    return [value for event in events for value in event[slot][:2]]


def assert_distribution(found, numbers):
    numbers = sorted(numbers)
    last = len(numbers) - 1
    assert found["percentiles"] == {
        str(p): numbers[min(len(numbers) * p // 100, last)]
        for p in (0, 1, 5, 25, 50, 75, 95, 99, 100)
    }
    assert found["mean"] == pytest.approx(statistics.fmean(numbers), rel=1e-6)
    assert found["deviation"] == pytest.approx(statistics.pstdev(numbers), rel=1e-6)
    start, width, counts = found["histogram"].values()
    bins = Counter(min(max((n - start) // width, 0), len(counts) - 1) for n in numbers)
    assert counts == [bins[n] for n in range(len(counts))]


def assert_counts(found, values):
    counts = Counter(values)
    assert (found["distinct"], found["estimates"]) == (len(counts), [])
    top = [(each["value"], each["count"]) for each in found["commonest"]]
    assert [count for _, count in top] == [count for _, count in counts.most_common(10)]
    assert all(counts[value] == count for value, count in top)


@pytest.mark.parametrize("mode", MODES)
def test_each_split_has_the_figures_of_its_records(site, mode):
    splits = configure_events(site, mode=mode)
    report, train = profile(site, "events"), splits["train"]
    every = train + splits["valid"]
    items = model.vocabulary_of(values_of(train, "item") + values_of(train, "cart"), max_size=20)
    vocabularies = {
        "user": model.vocabulary_of(values_of(train, "user"), min_count=6),
        "city": model.vocabulary_of(values_of(train, "city")),
        "item": items,
        "cart": items,
    }
    side = {item["item"][0]: item for item in model.ITEMS}
    assert {p["split"]: p["records"] for p in report["parts"]} == {
        name: len(events) for name, events in splits.items()
    }
    for split, events in splits.items():
        found = {name: parts[f"events:{split}"] for name, parts in report["slots"].items()}
        gaps = {slot: sum(not event[slot] for event in events) for slot in model.COLUMNS}
        for slot, vocabulary in vocabularies.items():
            tokens = [model.as_token(value) for value in values_of(events, slot)]
            assert found[slot]["unknown"] == sum(token not in vocabulary for token in tokens)
            assert found[slot]["missing"] + (found[slot]["empty"] or 0) == gaps[slot]
            assert_counts(found[slot], [str(token) for token in tokens if token in vocabulary])

        prices = [min(max(price, 0), 40) for price in values_of(events, "price")]
        assert_distribution(found["price"]["numbers"], prices)
        assert_counts(found["price"], prices)
        assert found["price"]["missing"] == gaps["price"]
        assert found["price"]["clipped"] == prices.count(0) + prices.count(40)
        assert found["price"]["upper_bounds"] == ["clipped"]
        assert_distribution(found["time"]["numbers"], values_of(events, "time"))
        assert_counts(found["time"], map(str, values_of(events, "time")))

        # Some ages are 0, as the default is.
        assert found["age"]["missing"] == gaps["age"] + values_of(events, "age").count(0)
        assert found["age"]["upper_bounds"] == ["missing"]
        assert found["age"]["filled_in_files"] == sum(not event["age"] for event in every)

        assert_distribution(found["cart"]["lengths"], [len(e["cart"][:2]) for e in events])
        assert found["cart"]["at_max_length"] == sum(len(e["cart"]) >= 2 for e in events)
        assert found["cart"]["cut"] is None
        assert found["cart"]["cut_in_files"] == sum(len(e["cart"][2:]) for e in every)

        for on in ("item", "cart"):
            keys = values_of(events, on) + [None] * (gaps[on] if on == "item" else 0)
            rows = [side[key] for key in keys if key in side]
            genres, halves = found[f"{on}.genres"], found[f"{on}.size[1]"]
            assert (genres["join_lookups"], genres["join_misses"]) == (
                len(keys),
                len(keys) - len(rows),
            )
            assert_counts(genres, [genre for row in rows for genre in row["genres"]])
            assert (halves["missing"], halves["upper_bounds"]) == (len(keys) - len(rows), [])
            assert_distribution(halves["numbers"], [row["size"][1] for row in rows])

    assert report["drift"]["from"] == "events:train"
    first, *rest = report["drift"]["ranking"]
    assert (first["slot"], first["part"]) == ("time", "events:valid")
    assert max(each["drift"] for each in rest) < 0.03 < 0.5 < first["drift"]


@pytest.mark.parametrize("mode", MODES)
def test_without_splits_filled_and_cut_values_are_exact(site, mode):
    slots = [
        {"name": "n", "shape": [1], "default": 0},
        {"name": "l", "split": "|", "max_length": 2},
    ]
    tables(site, slots, {"a": [[0, "1|2|3|4"], ["", 1], ["", "1|2"], [4, ""]]}, mode=mode)
    report = profile(site, "a")
    number, items = report["slots"]["n"]["a"], report["slots"]["l"]["a"]
    assert (number["missing"], number["upper_bounds"], number["numbers"]["mean"]) == (2, [], 2)
    assert (items["cut"], items["at_max_length"], items["empty"]) == (2, 2, 1)
    assert report["drift"] is None


def test_filled_values_are_exact_only_among_the_lines_that_are_profiled(site):
    slots = [{"name": "n", "shape": [1], "default": 0}, {"name": "k"}]
    rows = [[["", 0, 5][k % 3], k] for k in range(300)]
    for keys, is_exact in [({"sample_rate": 0.5}, True), ({"where": [["k", "<", 90]]}, False)]:
        tables(site, slots, {"a": rows}, **keys)
        dumped = json.loads(site.ctl("dump", "a", "--batch-size", 300).stdout)
        kinds = Counter(int(k) % 3 for k in dumped["columns"]["k"]["values"])
        found = profile(site, "a")["slots"]["n"]["a"]
        assert found["missing"] == kinds[0] + (0 if is_exact else kinds[1])
        assert found["upper_bounds"] == ([] if is_exact else ["missing"])


def test_drift_is_the_jensen_shannon_divergence_less_its_bias(site):
    counts = {"a": [500, 300, 200], "b": [100, 100, 300]}
    rows = {name: [[n, n] for n in range(3) for _ in range(c[n])] for name, c in counts.items()}
    tables(site, [{"name": "id", "shape": [1]}, {"name": "x", "type": "float"}], rows)

    def entropy(shares):
        return -sum(share * math.log2(share) for share in shares)

    a, b = ([count / sum(each) for count in each] for each in counts.values())
    bits = entropy((p + q) / 2 for p, q in zip(a, b, strict=True)) - (entropy(a) + entropy(b)) / 2
    wanted = pytest.approx(bits - 2 * (1 / 1000 + 1 / 500) / (8 * math.log(2)))
    assert drifts(profile(site, "a", "b")) == {"id": wanted, "x": wanted}


def test_drift_is_of_the_data_and_not_of_fits_or_rare_ids(site):
    def rows(seed, moved):
        random = Random(seed)
        return [
            [
                random.getrandbits(60),
                f"u{random.randrange(3000)}",
                f"t{random.randrange(12)}",
                random.choice([0.1, 0.7, math.log(3), 1e3]),
                random.randrange(90),
                random.choice(["de", "fr"] if moved else ["us", "ca"]),
                random.gauss(2 * moved, 1),
                random.gauss(2 * moved, 1),
                "|".join("7" * random.randrange(1 + 3 * moved, 4 + 3 * moved)),
            ]
            for _ in range(2000)
        ]

    slots = [
        {"name": "id"},
        {"name": "user", "vocabulary": {}},
        {"name": "tag", "vocabulary": {"max_size": 6}},
        {"name": "level", "type": "float", "standardize": True},
        {"name": "age", "buckets": {"quantiles": 8}},
        {"name": "country", "vocabulary": {}},
        {"name": "price", "type": "float", "standardize": True},
        {"name": "size", "buckets": {"quantiles": 8}},
        {"name": "cart", "split": "|"},
    ]
    tables(site, slots, {"a": rows(1, False), "b": rows(2, True)})
    report = profile(site, "a", "--against", "b")
    found = drifts(report)
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert all(found[slot] < 0.01 for slot in ("id", "user", "tag", "level", "age")), found
    assert all(found[slot] > 0.25 for slot in ("country", "price", "size", "cart")), found
    assert report["slots"]["cart"]["a"]["drift_of_values"] == 0


def test_many_values_give_estimates_that_say_so(site):
    random = Random(5)
    rows = [[7 if n % 10 == 0 else n, random.uniform(1, 2)] for n in range(100_000)]
    tables(site, [{"name": "id"}, {"name": "x", "type": "float"}], {"a": rows}, mode="stream")
    ids, reals = (parts["a"] for parts in profile(site, "a")["slots"].values())
    assert ids["estimates"] == reals["estimates"] == ["distinct", "commonest", "numbers"]
    assert ids["distinct"] == pytest.approx(90_000, rel=0.03)
    assert ids["commonest"] == [{"value": "7", "count": pytest.approx(10_001, abs=15)}]
    median = statistics.median(x for _, x in rows)
    assert reals["numbers"]["percentiles"]["50"] == pytest.approx(median, abs=1e-4)
    assert f"~{ids['distinct']}" in site.ctl("profile", "a").stdout


def test_the_command_line_chooses_the_parts(site):
    downsample = {"where": [["label", "==", 0]], "rate": 0.5, "split": "train"}
    splits = configure_events(
        site, downsample=downsample, splits={"none": {"where": [["time", ">", 99]]}, **SPLITS}
    )
    site.start()

    def parts(*arguments):
        return {
            p["name"]: (p["records"], p["sample_of"]) for p in profile(site, *arguments)["parts"]
        }

    labels = Counter(values_of(splits["train"], "label"))
    train = (labels[1] + (labels[0] + 1) // 2, len(splits["train"]))
    valid = (len(splits["valid"]), None)
    both = {"events:valid": valid, "events:train": train}
    assert parts("events") == {"events:none": (0, None), **both}
    assert parts("events:valid") == parts("events", "--split", "valid") == {"events:valid": valid}
    assert parts("events:valid", "events:train") == both
    assert parts("events", "--split", "valid", "--against", "events:train") == both
    assert parts("events:valid", site.folder / "events.csv", "--against", "events:valid") == {
        "events:valid (given files)": valid,
        "events:valid": valid,
    }
    assert "down-sampled from" in site.ctl("profile", "events:train").stdout
    for arguments, message in [
        (["events:test"], "has no split 'test'"),
        (["events", "--against", "other"], "no dataset 'other'"),
        (["events", "events"], "compared with itself"),
    ]:
        assert message in site.ctl("profile", *arguments, status=1).stderr
    assert "one of --json" in site.ctl("profile", "events", "--json", "--html", status=2).stderr


def test_a_streams_split_may_be_empty(site):
    splits = {"none": {"where": [["n", ">", 9]]}, "rest": {}}
    tables(site, [{"name": "n"}], {"a": [[1], [2]]}, mode="stream", splits=splits)
    assert [part["records"] for part in profile(site, "a")["parts"]] == [0, 2]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.open, self.tags, self.attributes, self.texts = [], set(), set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}
        self.open += [tag] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.texts.add(data)


def test_users_text_stays_text(site):
    tokens = [b"<script>alert(1)</script>", b'x" onclick="y\'', b"\x1b[2J\xc2\x9b", b"\xff&amp;"]
    shown = ["<script>alert(1)</script>", 'x" onclick="y\'', r"\x1b[2J\xc2\x9b", r"\xff&amp;"]
    lines = [b'"%s",%d\n' % (t.replace(b'"', b'""'), n % 2) for n, t in enumerate(tokens)]
    site.configure(
        b"t,n\n" + b"".join(line * (4 - n) for n, line in enumerate(lines)),
        format="csv",
        slots=[{"name": "<img>", "from": "t", "vocabulary": {}}, {"name": "n"}],
        splits={"<i>": {"where": [["n", "==", 1]]}, "rest": {}},
    ).start()
    printed = site.ctl("profile", "ctr").stdout
    assert printed.replace("\n", "").isprintable()
    assert all(token in printed for token in shown)
    values = [
        e["value"] for p in profile(site, "ctr")["slots"]["<img>"].values() for e in p["commonest"]
    ]
    assert sorted(values) == sorted([*shown[:2], "\x1b[2J\x9b", shown[3]])
    page = Page(site.ctl("profile", "ctr", "--html").stdout)
    assert {*shown, "<img>", "ctr:<i>"} <= page.texts
    assert not page.open
    assert "svg" in page.tags
    assert not page.tags & {"script", "img", "i", "link"}
    assert not page.attributes & {"onclick", "src"}
    assert site.ctl("vocabulary", "ctr", "<img>").stdout.splitlines() == [
        f"{n + 2}\t{4 - n}\t{token}" for n, token in enumerate(shown)
    ]


def test_vocabulary_prints_shared_and_joined_ones(site):
    train = configure_events(site)["train"]
    site.start()
    items = values_of(train, "item") + values_of(train, "cart")
    genres = [genre for item in model.ITEMS for genre in item["genres"]]
    for slot, values, size in [("cart", items, 20), ("item.genres", genres, None)]:
        assert site.ctl("vocabulary", "events", slot).stdout.splitlines() == [
            f"{number}\t{list(map(model.as_token, values)).count(token)}\t{token}"
            for token, number in model.vocabulary_of(values, max_size=size).items()
        ]
    refusal = site.ctl("vocabulary", "events", "price", status=1).stderr
    assert "'price' has no vocabulary; these do: user, item, cart, city" in refusal


def test_extreme_values_and_text_are_profiled(site):
    slots = [
        {"name": "id"},
        {"name": "wide", "type": "float"},
        {"name": "odd", "type": "float", "non_finite": True},
    ]
    lines = f"1 a 1 {2**63} 1 3e38 1 nan\n1 b 1 {2**64 - 2} 1 -3e38 1 inf\n1 a 1 1 1 0 1 1e-40\n"
    site.configure(lines, slots=slots, prefix=["ins_id"])
    found = {name: parts["ctr"] for name, parts in profile(site, "ctr")["slots"].items()}
    assert {each["value"] for each in found["id"]["commonest"]} == {"1", str(2**63), "-2"}
    assert [found["wide"]["numbers"]["percentiles"][p] for p in ("0", "100")] == [-3e38, 3e38]
    assert (found["odd"]["non_finite"], found["odd"]["distinct"]) == (2, 1)
    assert (found["ins_id"]["values"], found["ins_id"]["distinct"]) == (3, 2)
    assert not Page(site.ctl("profile", "ctr", "--html").stdout).open
