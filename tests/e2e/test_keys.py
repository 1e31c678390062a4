"""A pass's keys, and a reader's columns of them."""

import random
from collections import Counter

import numpy as np
import pytest
from harness import GATE, until

import slotfeed

TOP = 2**64 - 1
SLOTS = [{"name": "a"}, {"name": "label", "shape": [1]}, {"name": "b"}, {"name": "c"}]


def text_of(records):
    def values(ids):
        return " ".join(map(str, [len(ids), *ids]))

    return "".join(f"{values(a)} 1 77 {values(b)} {values(c)}\n" for a, b, c in records)


def random_records(seed, count, bits=64):
    chance = random.Random(seed)

    def ids():
        draws = (chance.choice([3, 12, bits]) for _ in range(chance.randrange(5)))
        return [chance.getrandbits(width) for width in draws]

    return [(ids(), ids(), ids()) for _ in range(count)] + [([0], [TOP >> 64 - bits], [0])]


def counted(keys):
    return list(zip(keys.ids.tolist(), keys.counts.tolist(), strict=True))


def unsigned(column):
    return column.values.view(np.uint64).tolist()


def test_the_worked_example(site):
    site.configure(text_of([([9, 4], [9], [6, 3])]), slots=SLOTS, keys={"shards": 3})
    assert site.ctl("keys", "ctr").stdout == "3\n4\n6\n9\n"
    assert site.ctl("keys", "ctr", "--devices", 2, "--device", 0).stdout == "4\n6\n"
    assert site.ctl("keys", "ctr", "--devices", 2, "--device", 1, "--counts").stdout == "3 1\n9 2\n"
    assert "below" in site.ctl("keys", "ctr", "--devices", 2, "--device", 2, status=2).stderr
    assert "both" in site.ctl("keys", "ctr", "--devices", 2, status=2).stderr


@pytest.mark.parametrize(
    ("records", "bits", "shards", "threads"),
    [(40_000, 64, 37, 3), (9000, 32, 1, 1), (5, 64, 1024, 2)],
)
def test_keys_and_counts_are_those_of_a_counter(site, records, bits, shards, threads):
    data = random_records(shards, records, bits)
    daemon = site.serve(text_of(data), {"threads": threads}, slots=SLOTS, keys={"shards": shards})
    wanted = sorted(Counter(key for record in data for ids in record for key in ids).items())
    found = daemon.find("ctr")
    assert counted(found.keys()) == wanted
    assert counted(found.keys(3, 1)) == [each for each in wanted if each[0] % 3 == 1]
    assert found.describe()["keys"] == len(wanted)


def test_they_are_found_with_the_load_only_where_the_config_asks(site):
    datasets = {"plain": {"slots": SLOTS, "files": "part-0"}, "ctr": {"like": "plain", "keys": {}}}
    daemon = site.serve(text_of([([1], [2], [])]), {"datasets": datasets})
    until(lambda: daemon.find("ctr").describe().get("keys") == 2)
    assert daemon.find("plain").wait().describe()["keys"] is None
    assert daemon.find("plain").keys().ids.tolist() == [1, 2]
    for name in datasets:
        daemon.release(name, wait=True)
    assert daemon.status()["memory"]["passes"] == 0


def test_a_pass_with_no_ids_has_no_keys(site):
    daemon = site.serve(text_of([([], [], [])]), slots=SLOTS)
    assert counted(daemon.find("ctr").keys()) == []
    for keys in "rows", "unique":
        (batch,) = daemon.reader("ctr", keys=keys)
        assert len(batch[f"@{keys}"].values) == 0


@pytest.mark.parametrize("keys", [{}, {"slots": ["a", "c"], "padding": [0, str(TOP)]}])
@pytest.mark.parametrize("options", [{}, {"slots": ["c", "label", "b"]}, {"shuffle_slots": "a"}])
def test_each_id_leads_back_to_itself(site, keys, options):
    daemon = site.serve(text_of(random_records(3, 3000)), slots=SLOTS, keys=keys)
    working_set = daemon.find("ctr").keys().ids.tolist()
    assert (0 in working_set, TOP in working_set) == (not keys, not keys)
    for choice in "rows", "unique":
        for batch in daemon.reader("ctr", 700, shuffle=True, keys=choice, **options):
            wanted = [
                None if keys and (name == "b" or key in (0, TOP)) else key
                for name in batch
                if name in ("a", "b", "c")
                for key in unsigned(batch[name])
            ]
            table, places = working_set, batch["@rows" if choice == "rows" else "@inverse"]
            if choice == "unique":
                table = unsigned(batch["@unique"])
                assert table == [key for key in dict.fromkeys(wanted) if key is not None]
            table = [*table, None]
            assert [table[place] for place in places.values] == wanted


def test_a_stream_has_a_batchs_keys_but_no_passs(site):
    daemon = site.serve(text_of([([7, 5], [7], [1])]), slots=SLOTS, mode="stream")
    columns = site.dump("--keys", "unique")[0]["columns"]
    assert (columns["@unique"]["values"], columns["@inverse"]["values"]) == (
        list("751"),
        list("0102"),
    )
    with pytest.raises(slotfeed.InvalidError, match="mode memory"):
        daemon.reader("ctr", keys="rows")


def test_a_failed_load_is_the_answer_to_those_who_wait_for_keys(site):
    daemon = site.serve("x", slots=SLOTS, pipe_command=f"{GATE}; exit 3")
    loading = daemon.find("ctr")
    site.write("go", "")
    with pytest.raises(slotfeed.DataError, match="3"):
        loading.keys()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"keys": {"slots": "label"}}, "keys.slots: 'label' is not a used list of ids"),
        ({"keys": {"padding": "none"}}, "keys.padding: must be a whole number"),
        ({"keys": {"shards": 0}}, "keys.shards"),
        ({"table": "missing"}, "table: there is no table 'missing'"),
    ],
)
def test_a_wrong_config_names_its_key(site, keys, message):
    assert message in site.configure("", slots=SLOTS, **keys).failure()


def test_wrong_options(site):
    daemon = site.serve(text_of([([1], [], [])]), slots=SLOTS)
    with pytest.raises(slotfeed.InvalidError, match="rows or unique"):
        daemon.reader("ctr", keys="all")
    with pytest.raises(slotfeed.InvalidError, match="list of ids"):
        daemon.reader("ctr", keys="unique", slots="label")


def distinct_ids(count):
    """32 bytes of keys and their search for each 4 bytes of records."""
    return text_of((range(first, first + 100), [], []) for first in range(0, count, 100))


@pytest.mark.parametrize("road", ["load", "reload"])
def test_a_pass_whose_keys_do_not_fit_fails_and_leaves_the_last_serving(site, road):
    daemon = site.serve(distinct_ids(100), {"memory_limit": "24MiB"}, slots=SLOTS, keys={})
    good = daemon.find("ctr").wait().id
    site.write("part-0", distinct_ids(1_000_000))
    assert "finding its keys" in site.ctl(*[road, "ctr"][: 1 + (road == "load")], status=1).stderr
    assert daemon.status()["failed_loads"] == 1
    reader = daemon.reader("ctr", keys="rows")
    assert (reader.pass_id, [batch.size for batch in reader]) == (good, [1])
    until(lambda: daemon.status()["memory"]["passes"] < 2**20)


def test_a_search_on_demand_that_fails_shows_in_status_until_one_succeeds(site):
    daemon = site.serve(distinct_ids(1_000_000), {"memory_limit": "24MiB"}, slots=SLOTS)
    found = daemon.find("ctr")
    with pytest.raises(slotfeed.LimitError):
        found.keys()
    assert "memory_limit" in found.describe()["keys_error"]
    assert "its keys were not found" in site.ctl("status").stdout
    site.configure(top={"memory_limit": "256MiB"}, files=["part-0"], slots=SLOTS)
    daemon.reload()
    assert len(found.keys().ids) == 1_000_000
    assert found.describe()["keys_error"] is None


def test_many_threads_find_the_keys_that_few_have_room_for(site):
    top = {"memory_limit": "64MiB", "threads": 256}
    daemon = site.serve(distinct_ids(200_000), top, slots=SLOTS)
    assert len(daemon.find("ctr").keys().ids) == 200_000
