"""What is fitted, when, and where it is kept. test_feature_properties.py has the values."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
from harness import GATE, ROOT, records_of, run

import slotfeed

SLOTS = [
    {"name": "word", "shape": [1], "vocabulary": {}},
    {"name": "x", "type": "float", "shape": [1], "standardize": True},
    {"name": "rank", "from": "x", "shape": [1], "buckets": {"quantiles": 2}},
]
MONDAY, TUESDAY = "word,x\nb,1\na,1\nb,3\n7,3\n", "word,x\nc,0\nc,4\na,5\n"
FITTED_ON_MONDAY = {
    "word": [[2], [4], [2], [3]],
    "x": [[-1], [-1], [1], [1]],
    "rank": [[0], [0], [1], [1]],
}
TUESDAY_BY_MONDAY = {"word": [[1], [1], [4]], "x": [[-2], [2], [3]], "rank": [[0], [1], [1]]}


@pytest.fixture
def days(site):
    site.write("monday", MONDAY)
    site.write("tuesday", TUESDAY)
    return site


def keys(**more):
    return {"format": "csv", "slots": SLOTS, "files": "monday", **more}


@pytest.mark.parametrize("mode", ["memory", "stream"])
def test_without_a_file_the_first_fit_holds_until_it_is_asked_for_again(days, mode):
    daemon = days.serve(**keys(mode=mode))
    assert records_of(daemon) == FITTED_ON_MONDAY
    old = daemon.reader("ctr")
    days.write("monday", TUESDAY)
    daemon.reload()
    assert records_of(daemon) == TUESDAY_BY_MONDAY
    assert daemon.find("ctr").describe()["slots"][0]["unknown"] == 2
    assert {name: slot.max_id for name, slot in old.schema.items()} == {
        "word": 4,
        "x": None,
        "rank": 1,
    }

    assert "word: ids up to 3" in days.ctl("fit", "ctr").stdout
    assert records_of(daemon)["word"] == [[2], [2], [3]]
    assert old.vocabulary("word").tokens == ["b", 7, "a"]


@pytest.mark.parametrize("mode", ["memory", "stream"])
def test_a_file_is_used_as_it_is_and_extending_keeps_every_number(days, mode):
    days.configure(**keys(fit={"file": "a.fit"}, mode=mode))
    path = days.folder / "a.fit"
    days.ctl("check", "ctr")
    days.ctl("dump", "ctr", days.folder / "tuesday")
    assert not path.exists()  # Those were trials.
    assert days.columns() == FITTED_ON_MONDAY
    first = path.read_bytes()
    assert days.columns(days.folder / "tuesday") == TUESDAY_BY_MONDAY
    assert path.read_bytes() == first

    days.ctl("fit", "ctr", days.folder / "tuesday", "--extend")
    daemon = days.start()
    assert records_of(daemon) == FITTED_ON_MONDAY
    tuesday = daemon.load("ctr", days.folder / "tuesday")
    assert records_of(daemon, tuesday) == TUESDAY_BY_MONDAY | {"word": [[5], [5], [4]]}
    words = tuesday.vocabulary("word")
    assert (words.tokens, words.counts.tolist(), len(words)) == (
        ["b", 7, "a", "c"],
        [2, 1, 2, 2],
        6,
    )
    assert [words.id(each) for each in ("c", b"c", "7", 7, "d", "", None)] == [5, 5, 3, 3, 1, 0, 0]
    assert [words.token(id) for id in range(4)] == [None, None, "b", 7]
    daemon.fit("ctr")
    assert path.read_bytes() == first


def test_of_datasets_that_name_one_file_the_model_fits_it_though_it_is_slower(days):
    datasets = {
        "test": {"like": "train", "files": "tuesday", "pipe_command": "", "mode": "stream"},
        "train": keys(fit={"file": "a.fit"}, pipe_command=f"{GATE}; cat"),
    }
    daemon = days.configure(top={"datasets": datasets}).start()
    with pytest.raises(slotfeed.TimedOutError):
        daemon.find("test").wait(0.2)
    days.write("go", "")
    assert records_of(daemon, "test") == TUESDAY_BY_MONDAY
    days.stop()

    (days.folder / "a.fit").unlink()
    assert json.loads(days.ctl("dump", "test").stdout)["columns"]["word"]["values"] == [
        "1",
        "1",
        "4",
    ]
    (days.folder / "a.fit").unlink()
    days.write("monday", "word,x\na,oops\n")
    assert "its fit comes from dataset 'train'" in days.ctl("dump", "test", status=1).stderr


def test_a_file_that_does_not_suit_is_refused_and_left_alone(days):
    days.configure(**keys(fit={"file": "a.fit"})).dump()
    path = days.folder / "a.fit"
    good = path.read_bytes()
    word, x, _ = SLOTS
    for slots, content, message in (
        ([{**word, "name": "other", "from": "word"}], good, "lacks a vocabulary for 'other'"),
        ([{"name": "x", "vocabulary": {}}], good, "has a mean and deviation for slot 'x'"),
        ([{**x, "from": ["x", "x"], "shape": [2]}], good, "on 1 columns of slot 'x'"),
        ([{**x, "log": True}], good, "slot 'x' had another"),
        (SLOTS, good[:-1], "damaged or cut off"),
        (SLOTS, good[:-9] + b"x" + good[-8:], "damaged or cut off"),
        (SLOTS, good[:4] + b"\2" + good[5:], "has version 2"),
        (SLOTS, b"", "not a fit file"),
    ):
        path.write_bytes(content)
        days.configure(**keys(fit={"file": "a.fit"}, slots=slots))
        checked = run("bin/slotfeedd", "--config", days.config, "--check", status=1).stderr
        for failure in (days.failure(), checked):
            assert "datasets.ctr.fit.file" in failure
            assert message in failure
        assert path.read_bytes() == content
    days.ctl("fit", "ctr")  # As the message advises.
    assert path.read_bytes() == good
    assert days.configure(**keys(fit={"file": "a.fit"}, slots=[word])).columns()["word"][0] == [2]


def test_version_1_of_the_file(days):
    shutil.copy(ROOT / "tests/fixtures/fit-1.fit", days.folder)
    days.configure(**keys(fit={"file": "fit-1.fit"}, files="tuesday"))
    assert days.columns() == TUESDAY_BY_MONDAY


def test_the_fit_depends_only_on_its_split_and_is_the_same_however_it_is_read(site):
    random, count = np.random.default_rng(0), 150_000
    words, x = (50_000 ** random.random(count)).astype(int), random.lognormal(3, 2, count) - 20
    held_out = random.random(count) < 0.2

    def fit(words, x, threads, **more):
        lines = (f"w{w},{v},{int(h)}\n" for w, v, h in zip(words, x, held_out, strict=True))
        slots = [*SLOTS[:2], {**SLOTS[2], "buckets": {"quantiles": 10}}, {"name": "held"}]
        splits = {"valid": {"where": [["held", "==", 1]]}, "train": {}}
        site.configure(
            "word,x,held\n" + "".join(lines),
            {"threads": threads},
            format="csv",
            slots=slots,
            splits=splits,
            fit={"split": "train", "file": "a.fit"},
            **more,
        ).ctl("fit", "ctr")
        return (site.folder / "a.fit").read_bytes()

    assert fit(words, x, 1) == fit(
        words + 9 * held_out, np.where(held_out, 1e9, x), 8, mode="stream"
    )
    found = records_of(site.start(), split="train")
    assert np.bincount(np.ravel(found["rank"])) / len(found["rank"]) == pytest.approx(
        [0.1] * 10, abs=1e-3
    )
    assert (np.mean(found["x"]), np.std(found["x"])) == pytest.approx((0, 1), abs=1e-6)


def test_numbers_are_the_same_tokens_in_text_and_in_any_type_of_column(site):
    tokens = [5, -5, 2**63 - 1, 0]
    slots = [{"name": "id", "vocabulary": {}}, {"name": "stars", "vocabulary": {}}]
    daemon = site.serve(
        "id,stars\n" + "".join(f"{n},4.1\n" for n in tokens) + "05,4\n", format="csv", slots=slots
    )
    assert daemon.vocabulary("ctr", "id").tokens == [-5, 0, 5, 2**63 - 1, "05"]
    for ids in (pa.array(tokens), pa.array(map(str, tokens)).dictionary_encode()):
        frame = pa.table({"id": ids, "stars": pa.array([4.1, 4, None, 2], pa.float32())})
        found = records_of(daemon, daemon.load("ctr", frame))
        assert found == {"id": [[4], [2], [5], [3]], "stars": [[2], [3], [], [1]]}


def test_each_column_of_a_dense_slot_is_fitted_apart_and_without_its_defaults(site):
    slots = [
        {
            "name": "d",
            "type": "float",
            "shape": [3],
            "from": "{0..2}",
            "standardize": True,
            "default": [7, 8, 9],
        }
    ]
    site.configure("1,5,\n3,5,\n,5,\n", format="csv", header=False, slots=slots)
    assert site.columns()["d"] == [[-1, 0, 9], [1, 0, 9], [7, 0, 9]]


def test_an_empty_fitted_split_is_refused(days):
    splits = {"train": {"where": [["x", ">", 9]]}}
    for mode in ("memory", "stream"):
        failure = days.configure(**keys(splits=splits, fit={"split": "train"}, mode=mode)).failure()
        assert "datasets.ctr.fit.split: the split 'train' is empty" in failure


def test_hosts_get_one_fit(hosts):
    for number, site in enumerate(hosts.sites):
        site.write(f"../data/{number}", [MONDAY, TUESDAY, "word,x\nc,1\nz,2\n"][number])
    for number, site in enumerate(hosts.sites):
        hosts.daemons.append(
            site.serve(**keys(files="../data", share={"host": number, "hosts": 3}))
        )
    pass_id = hosts.exchange()
    for daemon in hosts.daemons:
        assert daemon.vocabulary("ctr", "word").tokens == ["c", "a", "b", 7, "z"]
    served = [word for d in hosts.daemons for (word,) in records_of(d, pass_id).get("word", [])]
    assert sorted(served) == [2, 2, 2, 3, 3, 4, 4, 5, 6]
    hosts.daemons[2].export("ctr", hosts.folder / "export")
    transform = slotfeed.Transform(hosts.folder / "export", ["word"])
    assert transform({"word": "a"})["word"].values.ravel().tolist() == [3]
