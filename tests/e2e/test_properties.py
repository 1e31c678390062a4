"""Seeded random slots and rows, in each format that has a mapping, against a model in Python."""

import csv
import io
from random import Random

import cell_model
import numpy as np
import pytest

SEEDS = range(12)


def as_csv(random, slots, rows):
    delimiter, out = random.choice(",\t;"), io.StringIO()
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(out, delimiter=delimiter, quoting=quoting)
    order = random.sample(range(len(slots)), len(slots))
    writer.writerow([*(slots[i]["name"] for i in order), "note"])
    for row in rows:
        note = random.choice(["", "", "", "", 'a "b",\r\n\nc;'])
        writer.writerow([*("|".join(map(str, row[i])) for i in order), note])
    for slot, lists in zip(slots, zip(*rows, strict=True), strict=True):
        if max(map(len, lists)) > 1:
            slot["split"] = "|"
    return out.getvalue(), {"format": "csv", "delimiter": delimiter}


def as_pairs(format_name):
    def write(random, slots, rows):
        lines = []
        for row in rows:
            parts = [(slot["name"], values) for slot, values in zip(slots, row, strict=True)]
            parts.append(("other", [1]))
            if random.random() < 0.2:
                random.shuffle(parts)
            form = "{0}:{1}" if format_name == "name:value" else "{1}:{0}"
            words = [form.format(name, value) for name, values in parts for value in values]
            lines.append(random.choice([" ", " ", " ", "\t", "  "]).join(words))
        return "\n".join(lines), {"format": format_name}

    return write


def as_multislot(random, slots, rows):
    slots[0].setdefault("max_length", 99)  # So that it has a mapping.
    return "\n".join(
        " ".join(str(v) for each in row for v in (len(each), *each)) for row in rows
    ), {}


WRITERS = {"csv": as_csv, "multislot": as_multislot} | {
    name: as_pairs(name) for name in ("name:value", "value:name")
}


@pytest.mark.parametrize("format_name", WRITERS)
def test_slots_get_what_the_model_gives(site, format_name):
    for seed in SEEDS:
        random = Random(f"{format_name} {seed}")
        slots = cell_model.random_slots(random)
        rows = cell_model.random_rows(random, slots, random.choice([3, 150, 400]))
        text, keys = WRITERS[format_name](random, slots, rows)
        for portable in False, True:
            site.configure(
                text, {"portable_parser": portable}, slots=slots, max_bad_lines=999, **keys
            )
            cell_model.assert_as_expected(site, slots, rows)


@pytest.mark.parametrize("format_name", ["libsvm", "libffm"])
def test_ids_and_weights_stay_in_step(site, format_name):
    for seed in SEEDS:
        random = Random(seed)
        most = random.choice([None, 3])
        rows = [
            [
                (
                    random.randrange(3),
                    random.getrandbits(random.choice([4, 64])),
                    random.choice([0, 1, random.random()]),
                )
                for _ in range(random.randrange(7))
            ]
            for _ in range(200)
        ]
        first = format_name == "libsvm"
        lines = [
            " ".join(["1", *(":".join(map(str, each[first:])) for each in row)]) for row in rows
        ]
        source = ("ids", "weights") if first else ("2", "2")
        slots = [
            {"name": "i", "from": source[0], **({"max_length": most} if most else {})},
            {"name": "w", "from": source[1], "type": "float"},
        ]
        kept = [[each for each in row if first or each[0] == 2][:most] for row in rows]
        site.configure(
            "\n".join(lines), {"portable_parser": seed % 2 == 0}, format=format_name, slots=slots
        )
        assert site.columns() == {
            "i": [[each[1] for each in row] for row in kept],
            "w": [[float(np.float32(each[2])) for each in row] for row in kept],
        }


def test_any_damage_to_a_cache_entry_leaves_the_result_as_it_was(site):
    random = Random(1)
    slots = cell_model.random_slots(random)
    rows = cell_model.random_rows(random, slots, 40)
    text, keys = as_csv(random, slots, rows)
    daemon = site.serve(text, slots=slots, max_bad_lines=99, cache="cache", **keys)
    daemon.reader("ctr", 1).close()  # The first load has then written the entry.
    wanted = daemon.load("ctr").describe()
    (entry,) = (site.folder / "cache").iterdir()
    whole, warnings = entry.read_bytes(), 0
    for _ in range(150):
        damaged, place = bytearray(whole), random.randrange(len(whole))
        if random.random() < 0.3:
            del damaged[place:]
        else:
            damaged[place] ^= 1 << random.randrange(8)
        entry.unlink()
        entry.write_bytes(damaged)
        found = daemon.load("ctr").describe()
        assert [found[key] for key in ("fingerprint", "slots", "files")] == [
            wanted[key] for key in ("fingerprint", "slots", "files")
        ]
        warnings += found["cache"]["warnings"]
    assert warnings > 140  # Only padding is under no checksum.
