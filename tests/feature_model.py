"""Random event tables and configs, and in plain Python what a reader must get from them."""

import csv
import itertools
import operator
import statistics
import struct
from bisect import bisect_right
from collections import Counter, defaultdict

import xxhash

CITIES = [
    "Oslo",
    "oslo",
    "é",
    "10",
    "9",
    "-3",
    "007",
    "a long name that many share, 1",
    "a long name that many share, 2",
]
COLUMNS = ["row", "user", "item", "cart", "gain", "city", "time", "price", "age", "label"]
COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def random_events(random, count):
    """Each cell is a list of values. Times tie, and ids are skewed."""

    def item():
        return int(60 ** random.random())

    def sometimes(value):
        return [value] if random.random() < 0.9 else []

    events = []
    for row in range(count):
        cart = [item() for _ in range(random.choice([0, 1, 1, 2, 5]))]
        cells = [[row], [f"u{random.randrange(count // 8 + 1)}"], sometimes(item()), cart]
        cells += [[random.randrange(8) / 4 for _ in cart], sometimes(random.choice(CITIES))]
        cells += [[random.randrange(-5, 40)], sometimes(random.randrange(-20, 400) / 8)]
        cells += [sometimes(random.randrange(90)), [int(random.random() < 0.3)]]
        events.append(dict(zip(COLUMNS, cells, strict=True)))
    return events


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        cells = [["|".join(map(str, cell)) for cell in row.values()] for row in rows]
        csv.writer(file).writerows([rows[0], *cells])


def random_conditions(random):
    choices = [
        ["price", random.choice(list(COMPARE)), random.choice([10, 20.5])],
        ["time", random.choice(list(COMPARE)), random.choice([12, 20.5])],
        ["city", random.choice(["==", "!="]), random.choice(["Oslo", 10, "9"])],
        ["city", random.choice(["in", "not in"]), ["é", "007", -3, "10"]],
        ["item", random.choice(["<", ">=", "!="]), 8],
        ["cart", random.choice(["in", "not in"]), [1, 2, 3]],
        ["age", "<", 70],
        ["label", "==", 0],
    ]
    return random.sample(choices, random.choice([1, 1, 2]))


def random_config(random, is_stream):
    def vocabulary():
        return random.choice([{}, {"min_count": 3}, {"max_size": 5}])

    explodes = random.random() < 0.25
    cart = {"shape": [1]} if explodes else random.choice([{}, {"max_length": 2, "keep": "last"}])
    cross = random.choice([{}, {"modulo": 97}, {"vocabulary": {}}])
    config = {
        "format": "csv",
        "slots": [
            {"name": "row", "shape": [1]},
            {"name": "user", "shape": [1], "vocabulary": vocabulary()},
            {"name": "item", **random.choice([{}, {"shape": [1]}]), "vocabulary": vocabulary()},
            {"name": "cart", "split": "|", "vocabulary": "item", **cart},
            {"name": "gain", "type": "float", "split": "|", "standardize": True, **cart},
            {"name": "city", **random.choice([{"hash": "xxh3"}, {"vocabulary": vocabulary()}])},
            {"name": "time", "shape": [1], "used": random.random() < 0.7},
            {"name": "price", "type": "float", "shape": [1], "standardize": True, "default": -9},
            {"name": "age", "buckets": {"quantiles": random.choice([2, 5, 200])}},
            {"name": "label", "type": "float", "shape": [1]},
            {"name": "city_cart", "cross": ["city", "cart"], **cross},
        ],
        "join": random.sample(
            [{"on": n, "dataset": "items", "key": "item"} for n in ("item", "cart")],
            random.randrange(3),
        ),
    }
    if explodes:
        config["explode"] = ["cart", "gain"]
    if random.random() < 0.5:
        config["where"] = random_conditions(random)[:1]
    rules = [{"where": random_conditions(random)}, {"fraction": 0.2, "by": "user", "seed": 5}]
    if not is_stream:
        rules += [{"fraction": 0.1}, {"fraction": 0.2}, {"last": 1, "by": "user", "order": "time"}]
        rules += [
            {"last": 2, "by": "item"},
            {"last": 1, "by": "user", "where": [["label", "==", 1]]},
        ]
    if chosen := random.sample(rules, random.randrange(3)):
        config["splits"] = {f"s{n}": rule for n, rule in enumerate(chosen)} | {"train": {}}
        config["fit"] = {"split": "train"}
    return config


def as_token(value):
    is_number = isinstance(value, str) and value.lstrip("-").isdigit() and str(int(value)) == value
    return int(value) if is_number else value


def key_of(value):
    token = as_token(value)
    return token % 2**64 if isinstance(token, int) else xxhash.xxh3_64_intdigest(token.encode())


def meets(record, conditions):
    def holds(slot, how, constant):
        values = [as_token(value) for value in record[slot]]
        if how in COMPARE:
            return any(COMPARE[how](value, constant) for value in values)
        matches = any(v in map(as_token, constant if "in" in how else [constant]) for v in values)
        return matches if how in ("==", "in") else not matches and (how == "not in" or bool(values))

    return all(holds(*condition) for condition in conditions)


def parsed(config, events):
    slots = {slot["name"]: slot for slot in config["slots"]}
    keep = slice(-slots["cart"].get("max_length", 99), None)
    records = [{**e, "cart": e["cart"][keep], "gain": e["gain"][keep]} for e in events]
    if "explode" in config:
        records = [
            {**r, "cart": [c], "gain": [g]}
            for r in records
            for c, g in zip(r["cart"], r["gain"], strict=True)
        ]
    records = [record for record in records if meets(record, config.get("where", []))]
    for record in records:
        pairs = itertools.product(map(key_of, record["city"]), record["cart"])
        hashes = [xxhash.xxh3_64_intdigest(struct.pack("<QQ", *pair)) for pair in pairs]
        record["city_cart"] = [each % slots["city_cart"].get("modulo", 2**64) for each in hashes]
    return records


def labels_of(config, records):
    labels, taken = [None] * len(records), defaultdict(float)
    for name, rule in config.get("splits", {}).items():
        left = [
            n for n, r in enumerate(records) if not labels[n] and meets(r, rule.get("where", []))
        ]
        if "fraction" in rule:
            taken[rule.get("by")] += rule["fraction"]
            keys = {n: key_of(records[n][rule["by"]][0]) if "by" in rule else n for n in left}
            hashes = {
                n: xxhash.xxh3_64_intdigest(struct.pack("<Q", k), rule.get("seed", 0))
                for n, k in keys.items()
            }
            left = [n for n in left if hashes[n] / 2**64 < taken[rule.get("by")]]
        if "last" in rule:
            groups = defaultdict(list)
            for n in sorted(left, key=lambda n: records[n].get(rule.get("order"), 0)):
                for key in records[n][rule["by"]]:
                    groups[key].append(n)
            left = [n for group in groups.values() for n in group[-rule["last"] :]]
        for n in left:
            labels[n] = name
    return labels


def vocabulary_of(values, min_count=1, max_size=None):
    counts = Counter(map(as_token, values))

    def rank(token):
        return (
            -counts[token],
            isinstance(token, str),
            token.encode() if isinstance(token, str) else token,
        )

    tokens = sorted((token for token in counts if counts[token] >= min_count), key=rank)
    return {token: number for number, token in enumerate(tokens[:max_size], 2)}


def transform_of(slot, slots, seen):
    """From a record's values to those that are served."""
    owner = slots[slot["vocabulary"]] if isinstance(slot.get("vocabulary"), str) else slot
    sharing = [
        s["name"] for s in slots.values() if s is owner or s.get("vocabulary") == owner["name"]
    ]
    values = [value for record in seen for name in sharing for value in record[name]]
    if "vocabulary" in slot:
        ids, missing = vocabulary_of(values, **owner["vocabulary"]), [0] * ("shape" in slot)
        return lambda cell: [ids.get(as_token(value), 1) for value in cell] or missing
    if "standardize" in slot:
        mean, deviation = statistics.fmean(values or [0]), statistics.pstdev(values or [0]) or 1
        missing = [slot["default"]] if "default" in slot else []
        return lambda cell: [(value - mean) / deviation for value in cell] or missing
    if "buckets" in slot:
        parts, values = slot["buckets"]["quantiles"], sorted(values)
        boundaries = sorted({values[len(values) * n // parts] for n in range(1, parts) if values})
        return lambda cell: [bisect_right(boundaries, value) for value in cell]
    if "hash" in slot:
        return lambda cell: [xxhash.xxh3_64_intdigest(value.encode()) for value in cell]
    return lambda cell: [value % 2**64 if isinstance(value, int) else value for value in cell]


ITEM_SLOTS = [
    {"name": "item", "shape": [1], "vocabulary": {"max_size": 2}},
    {"name": "genres", "split": "|", "vocabulary": {}},
    {"name": "size", "type": "float", "shape": [2], "split": "|", "default": -1},
]
ITEMS = [
    {"item": [n], "genres": CITIES[n % 5 : n % 7], "size": [n, n / 2]} for n in range(50, 1, -1)
]


def joined(on, keys):
    genres = vocabulary_of(genre for item in ITEMS for genre in item["genres"])
    rows = [
        next((i for i in ITEMS if i["item"] == [key]), {"genres": [], "size": [-1, -1]})
        for key in keys
    ]
    return {
        f"{on}.genres": [genres[as_token(genre)] for row in rows for genre in row["genres"]],
        f"{on}.size": [value for row in rows for value in row["size"]],
    }


def expected(config, events):
    """The records of each split, and under None all. It is None if there is nothing to fit."""
    slots, records = {slot["name"]: slot for slot in config["slots"]}, parsed(config, events)
    labels = labels_of(config, records)
    seen = [r for r, label in zip(records, labels, strict=True) if label in (None, "train")]
    if not seen:
        return None
    transforms = {
        n: transform_of(slot, slots, seen) for n, slot in slots.items() if slot.get("used", True)
    }
    served = {name: [] for name in (None, *config.get("splits", ()))}
    for record, label in zip(records, labels, strict=True):
        made = {name: transform(record[name]) for name, transform in transforms.items()}
        for join in config["join"]:
            made |= joined(
                join["on"], record[join["on"]] or [None] * ("shape" in slots[join["on"]])
            )
        for split in {None, label}:
            served[split].append(made)
    return served
