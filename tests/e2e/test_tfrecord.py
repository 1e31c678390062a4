import gzip
import json
import random
import struct
import zlib

import pytest
from harness import ROOT, epoch, lists_of, run
from tfrecord_writer import entry, example, feature, field, records, with_checksum

import slotfeed

FIXTURES = ROOT / "tests/fixtures/tfrecord"
ONE_LIST = [{"name": "a"}]


def serve(site, content, slots=None, **keys):
    site.write("part", content)
    return site.serve(
        files="part", format="tfrecord", **({"slots": slots} if slots else {}), **keys
    )


def rows(daemon, *names):
    batches = [[lists_of(batch, name) for name in names] for batch in daemon.reader("ctr", 1000)]
    return [list(row) for columns in batches for row in zip(*columns, strict=True)]


def numbered(count):
    """The records of the harness's `numbered`."""
    return [
        example(
            {
                "label": [i % 2],
                "a": [i * 10 + k for k in range(i % 4)],
                "b": [i],
                "d": [i + 0.5, -1.0],
                "padding": [b"x" * 150],
            }
        )
        for i in range(count)
    ]


@pytest.fixture(scope="module")
def large():
    content = records(numbered(12_000))
    assert len(content) > 2 << 20
    return content


@pytest.mark.parametrize("name", ["examples-plain", "examples-gzip", "examples-zlib", "sequences"])
@pytest.mark.parametrize("portable", [False, True])
def test_it_reads_and_hashes_as_tensorflow_does(site, name, portable):
    bucket = {"hash": "farmhash", "modulo": 1_000_003}
    slots = [
        {"name": "ids"},
        {"name": "dense", "type": "float"},
        {"name": "words", **bucket},
        {"name": "hashed", "from": "ids", **bucket},
    ]
    daemon = serve(site, (FIXTURES / name).read_bytes(), slots, top={"portable_parser": portable})
    expected = json.loads((FIXTURES / "expected.json").read_text())[name.split("-")[0]]
    got = rows(daemon, *expected[0])
    for row in got:
        row[0] = [each % 2**64 for each in row[0]]
    assert got == [list(each.values()) for each in expected]


@pytest.mark.parametrize("mode", ["memory", "stream"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_a_file_of_several_chunks_gives_its_records_in_order(site, large, mode, pack):
    daemon = serve(site, pack(large), mode=mode)
    assert epoch(daemon.reader("ctr", 5000)) == list(range(12_000))


def test_a_command_and_a_sample_give_what_the_file_does(site, large):
    site.write("part", large)
    site.configure(files="part", format="tfrecord", sample_rate=0.25)
    config = json.loads(site.config.read_text())
    config["datasets"]["piped"] = {"like": "ctr", "pipe_command": "cat"}
    site.config.write_text(json.dumps(config))
    daemon = site.start()
    sample = epoch(daemon.reader("ctr", 5000))
    assert 2700 < len(sample) < 3300 and epoch(daemon.reader("piped", 5000)) == sample


@pytest.mark.parametrize("length", [0x8B1F, 0x9C78])
def test_a_first_length_that_looks_like_an_archive(site, length):
    sizes = range(length - 40, length)
    padded = (example({"a": [7], "z": [b"x" * size]}) for size in sizes)
    first = next(each for each in padded if len(each) == length)
    assert rows(serve(site, records([first]), ONE_LIST), "a") == [[[7]]]


@pytest.mark.parametrize("seed", range(4))
def test_any_encoding_of_the_same_values_gives_the_same_tensors(site, seed):
    """The type, the packing and the place of a feature change from record to record."""
    rng = random.Random(seed)
    values = [[rng.randrange(2**24) for _ in range(rng.randrange(4))] for _ in range(500)]

    def encode(numbers):
        convert = rng.choices([int, float, lambda n: b"%d" % n], [30, 1, 1])[0]
        typed, packed = [convert(each) for each in numbers], rng.random() < 0.8
        if rng.random() < 0.5:
            return example({"z": [1], "a": typed}, packed=packed)
        steps = [[each] for each in typed]
        if rng.random() < 0.1:
            steps.insert(rng.randint(0, len(steps)), [])
        return example({"z": [1]}, {"a": steps}, packed)

    daemon = serve(site, records(map(encode, values)), ONE_LIST)
    assert rows(daemon, "a") == [[each] for each in values]
    assert daemon.load("ctr").describe()["unknown_tokens"] == 500


def test_protobuf_allows_more_than_writers_use(site):
    unknown = b"\x38\x96\x01" + b"\x41" + bytes(8) + b"\x4d" + bytes(4) + field(10, b"later")
    payloads = [
        field(1, field(1, field(2, feature([1])) + field(1, b"a"))),  # the value before the name
        example({"a": [1, 1]}) + example({"a": [2]}),  # the last entry wins
        field(1, entry("a", feature([3]) + feature([4]))),  # lists of one type are joined
        field(1, entry("a", feature([1.0]) + feature([5]))),  # another type replaces
        unknown + field(1, unknown + entry("a", unknown + feature([6]))) + unknown,
        field(1, entry("", feature([1]))),
        b"",
    ]
    expected = [[1], [2], [3, 4], [5], [6], [], []]
    assert rows(serve(site, records(payloads), ONE_LIST), "a") == [[each] for each in expected]


def test_an_empty_step_does_not_shift_a_paired_list(site):
    payload = example({}, {"item": [[1], [2], [3]], "rating": [[], [4.0], [5.0]]})
    slots = [{"name": "item"}, {"name": "rating", "type": "float", "default": -1}]
    assert rows(serve(site, records([payload]), slots), "item", "rating") == [
        [[1, 2, 3], [-1, 4, 5]]
    ]


def test_integers_of_every_length_and_features_of_every_size(site):
    rng = random.Random(1)
    values = [[2**bits - less] for bits in range(64) for less in (0, 1)] + [[2**64 - 1]]
    values += [[rng.getrandbits(rng.randint(1, 64)) for _ in range(n % 40)] for n in range(400)]
    names = ["a", "a name of more than sixteen bytes"]
    payloads = [example(dict.fromkeys(names, each), {"s": [each, each]}) for each in values]
    site.write("part", records(payloads))
    site.configure(files="part", format="tfrecord", slots=[{"name": n} for n in [*names, "s"]])
    assert [*site.columns().values()] == [values, values, [each * 2 for each in values]]


def test_a_feature_list_gives_the_lengths_of_its_steps(site):
    payloads = [
        example({}, {"a": [[1, 2], [], [3]]}),
        example({"a": [4]}),
        example({}, {"a": [[0], [0]]}) + example({}, {"a": [[5, 6, 7]]}),
        example({"a.lengths": [9.0]}, {"a": [[8]]}),  # a feature of that name wins
        example({}, {"a": [[8]], "a.lengths": [[9]]}),
    ]
    lengths = {"name": "n", "from": "a.lengths"}
    site.write("part", records(payloads))
    site.configure(files="part", format="tfrecord", slots=[lengths])
    wanted = {"n": [[2, 0, 1], [], [3], [9], [9]]}
    assert site.columns() == wanted
    site.configure(files="part", format="tfrecord", slots=[lengths, {"name": "a", "default": 0}])
    assert site.columns() == wanted | {"a": [[1, 2, 3], [4], [5, 6, 7], [8], [8]]}


def test_a_string_keeps_its_bytes_beside_an_empty_one(site):
    payloads = [example({"a": [b" x\n"]}), example({"a": [b"", b" x\n", b"x"]})]
    slots = [{"name": "a", "hash": "farmhash"}]
    [[[first]], [[second, other]]] = rows(serve(site, records(payloads), slots), "a")
    assert first == second != other


def test_a_number_as_the_last_bytes_of_a_record(site):
    payloads = [example({"a": [b"%d" % number]}) for number in range(300)]
    slots = [{"name": "a", "type": "float"}]
    daemon = serve(site, records(payloads), slots, top={"portable_parser": True})
    assert rows(daemon, "a") == [[[number]] for number in range(300)]


GOOD = example({"a": [1]})


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (records([GOOD])[:-1] + b"?", "the record is damaged: its checksum is wrong"),
        (records([GOOD[:-1]]), "the record is not a tf.Example"),
        (records([b"plain text"]), "the record is not a tf.Example"),
        (records([field(1, entry("a", field(2, field(1, b"abc"))))]), "is not a tf.Example"),
        (records([field(1, entry("a", field(3, field(1, b"\x80"))))]), "is not a tf.Example"),
        (
            records([field(1, entry("a", field(3, field(1, b"\x80" * 10 + b"1"))))]),
            "not a tf.Example",
        ),
        (records([example({}, {"a": [[1], [b"2"]]})]), "feature 'a': its steps differ in type"),
        (records([example({"a": [1]}, {"a": [[2]]})]), "feature 'a': it is in both the context"),
        (records([example({"a": [0.5]})]), "slot 'a': '0.5' is not an id"),
        (records([example({"a": [2.0**24]})]), "slot 'a': '16777216' is not an id: it was rounded"),
        (records([example({"a": [b"cat"]})]), 'for words, set the slot\'s "hash"'),
    ],
    ids=range(11),
)
def test_a_bad_record_is_named_and_costs_only_itself(site, bad, reason):
    content = records([GOOD] * 70) + bad + records([example({"a": [2]})])
    daemon = serve(site, content, ONE_LIST, max_bad_lines=1)
    assert rows(daemon, "a") == [[[1]]] * 70 + [[[2]]]
    [line] = daemon.load("ctr").describe()["files"][0]["bad_lines"]
    assert line["line"] == 71 and reason in line["reason"]


@pytest.mark.parametrize(
    ("tail", "reason"),
    [
        (records([GOOD])[:5], "is cut off"),
        (records([GOOD])[:-1], "is cut off"),
        (b"\x01" + records([GOOD] * 9)[1:], "has a damaged length"),
        (b"\xff" * 8 + records([GOOD] * 9)[8:], "has a damaged length"),
        (with_checksum(struct.pack("<Q", 2**64 - 1)) + bytes(9), "is cut off"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_followed_fails_and_the_last_pass_serves(site, large, tail, reason):
    daemon = serve(site, large, max_bad_lines=100)
    daemon.load("ctr")
    with pytest.raises(slotfeed.Error, match=f"next.*record 12001, at byte {len(large)}, {reason}"):
        daemon.load("ctr", site.write("next", large + tail))
    assert len(epoch(daemon.reader("ctr", 5000))) == 12_000


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"label,a,b\n1,2,3\n" * 9, "does not start as a TFRecord file does"),
        (zlib.compress(records([GOOD] * 99))[:-2], "the zlib archive is cut off"),
        (zlib.compress(records([GOOD] * 99))[:-1] + b"?", "zlib archive is damaged"),
    ],
    ids=range(3),
)
def test_other_files_are_refused(site, content, reason):
    with pytest.raises(slotfeed.Error, match=reason):
        serve(site, content, ONE_LIST).load("ctr")


@pytest.mark.parametrize(
    ("slot", "reason"),
    [
        ({"from": 3}, "a feature has a name, and no number"),
        ({"hash": {"function": "farmhash", "seed": 1}}, "farmhash has no seed or prefix"),
        ({"hash": {"function": "farmhash", "prefix": "p"}}, "farmhash has no seed or prefix"),
    ],
)
def test_the_config_is_checked(site, slot, reason):
    site.configure("", format="tfrecord", slots=[{"name": "a", **slot}])
    assert reason in site.failure()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_init_finds_the_features(site, pack):
    payloads = [
        example(
            {"C10": [b"x"], "C9": [b"y"], "a_flag": [i % 2], "label": [i % 2], "v": [1.0, 2.0]},
            {"seen": [[i], [i + 1]]},
        )
        for i in range(50)
    ]
    printed = run("bin/slotfeedctl", "init", site.write("part", pack(records(payloads)))).stdout
    assert json.loads(printed)["datasets"]["data"]["slots"] == [
        {"name": "C{9..10}", "type": "uint64", "hash": "xxh3"},
        {"name": "a_flag", "type": "uint64"},
        {"name": "label", "type": "uint64", "shape": [1]},
        {"name": "seen", "type": "uint64"},
        {"name": "v", "type": "float", "shape": [2], "default": 0},
    ]
    with slotfeed.start(json.loads(printed)) as daemon:
        assert daemon.load("data").describe()["records"] == 50
