"""Random slots and rows of cells, and what the manual says becomes of them, in plain Python."""

import bisect
import math

import numpy as np
import xxhash

HASHES = {
    "xxh32": xxhash.xxh32_intdigest,
    "xxh64": xxhash.xxh64_intdigest,
    "xxh3": xxhash.xxh3_64_intdigest,
}


def id_keys(random):
    keys = {}
    if random.random() < 0.5:
        prefix = "p" * random.choice([0, 0, 2, 7, 15, 16, 64])
        function, seed = random.choice(list(HASHES)), random.choice([0, 2**32 - 1])
        keys["hash"] = {"function": function, "seed": seed, "prefix": prefix}
        keys["hash"]["empty"] = random.random() < 0.3
    elif random.random() < 0.3:
        keys["parse"] = "hex"
    if random.random() < 0.5:
        keys["modulo"] = random.choice([1, 7, 1000001, 2**32 - 1, 2**32, 2**63 - 1])
    return keys


def float_keys(random):
    choices = {
        "offset": 3.5,
        "scale": random.choice([0.1, "1/603"]),
        "clip": [0.5, random.choice([None, 90])],
        "buckets": [-1, 0, 0.5, 7, 100],
    }
    keys = {name: value for name, value in choices.items() if random.random() < 0.3}
    return keys | ({"log": True} if "clip" in keys and random.random() < 0.5 else {})


def random_slots(random):
    slots = []
    for number in range(random.randint(1, 7)):
        name = random.choice(["s", "feature_", "a_name_of_more_than_16_bytes_"]) + str(number)
        is_float = random.random() < 0.4
        slot = {"name": name, **(float_keys(random) if is_float else id_keys(random))}
        slot["type"] = "float" if is_float and "buckets" not in slot else "uint64"
        if random.random() < 0.4:
            slot["shape"] = [random.choice([1, 1, 3])]
        elif random.random() < 0.3:
            slot["max_length"] = 2
        if random.random() < 0.5 and not slot.get("hash", {}).get("empty"):
            slot["default"] = random.randrange(9)
        slots.append(slot)
    return slots


def is_real(slot):
    return slot["type"] == "float" or "buckets" in slot


def random_value(random, slot, longest):
    if is_real(slot):
        return random.choice(
            [random.randrange(-5, 300), round(random.uniform(-9, 99), 3), random.random()]
        )
    if "hash" in slot:
        return "".join(random.choices("abcXYZ09é", k=random.randint(1, longest)))
    number = random.getrandbits(random.choice([3, 20, 64]))
    return f"{number:x}" if "parse" in slot else number


def random_rows(random, slots, count):
    """Each row has a list of values for each slot. Some rows are bad."""
    gaps, longest = random.choice([0, 0.02, 0.3]), random.choice([4, 4, 40, 300])
    most = {slot["name"]: random.choice([1, 1, 5]) for slot in slots}

    def values(slot):
        length = slot.get("shape", [random.randint(1, most[slot["name"]])])[0]
        length = 0 if random.random() < gaps else length + (random.random() < gaps / 9)
        return [random_value(random, slot, longest) for _ in range(length)]

    rows = ([values(slot) for slot in slots] for _ in range(count))
    return [row for row in rows if any(row)]


def final(slot, value):
    if not is_real(slot):
        if how := slot.get("hash"):
            value = HASHES[how["function"]]((how["prefix"] + value).encode(), how["seed"])
        elif "parse" in slot:
            value = int(value, 16)
        return value % slot.get("modulo", 2**64)
    value += slot.get("offset", 0)
    value = value / 603 if slot.get("scale") == "1/603" else value * slot.get("scale", 1)
    least, most = slot.get("clip", [-math.inf, None])
    value = min(max(value, least), most or math.inf)
    value = math.log(value) if "log" in slot else value
    return (
        bisect.bisect_right(slot["buckets"], value)
        if "buckets" in slot
        else float(np.float32(value))
    )


def expected(slots, rows):
    """The columns of the good rows, and the count of the bad."""
    columns, bad = {slot["name"]: [] for slot in slots}, 0
    for row in rows:
        record = {}
        for slot, values in zip(slots, row, strict=True):
            if not values and slot.get("hash", {}).get("empty"):
                values = [""]
            made = [final(slot, value) for value in values][: slot.get("max_length")]
            if not made and "default" in slot:
                made = [slot["default"]] * slot.get("shape", [1])[0]
            if len(made) == slot.get("shape", [len(made)])[0]:
                record[slot["name"]] = made
        bad += len(record) < len(slots)
        for name in columns if len(record) == len(slots) else ():
            columns[name].append(record[name])
    return columns, bad


def assert_as_expected(site, slots, rows):
    columns, bad = expected(slots, rows)
    if bad == len(rows):
        assert "no records" in site.failure()
        return
    found = site.columns()
    for slot in slots:
        assert found[slot["name"]] == columns[slot["name"]], slot
