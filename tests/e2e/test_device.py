"""The whole GPU path, on the host driver in tests/gpu/host_driver."""

import random
import re

import event_model
import numpy as np
import pytest
from feature_table import FEATURES, datasets_for, table
from gpu.stand_in import cuda
from graph_model import shop
from harness import (
    GOOD,
    epoch,
    logkey,
    numbered,
    numbers,
    python,
    trainer_environment,
    until,
)

import slotfeed

PACKERS = ["host", "copy", "staged", "resident", "trainer"]
NOT_IN_A_PROGRAM = {"`negatives`, `seen`", "`balance`", "`groups`"}  # Those negatives are shared.
ROOMY = {"resident_limit": "1GiB"}


def served_by(daemon, packer, **options):
    """None where the packer "trainer" says that it has no form for the reader's columns."""
    try:
        with daemon.reader("ctr", device="cuda", packer=packer, **options) as reader:
            assert packer in [each["packer"] for each in daemon.status()["readers"]]
            return list(map(raw, reader))
    except slotfeed.InvalidError as error:
        assert "packer trainer cannot make" in str(error)
        return None


def raw(batch):
    batch = batch.cpu()
    columns = [batch[name] for name in (*batch, "@ids", "@floats") if name in batch]
    arrays = [
        (c.name, a) for c in columns for a in (c.values, c.offsets, c.lengths) if a is not None
    ]
    return batch.size, batch.real, [(name, a.dtype, a.shape, a.tobytes()) for name, a in arrays]


def mixed_files(site, chance):
    """Each file is a block, and they differ in id width, length width and which slots vary."""
    for number in range(12):
        bits, longest = chance.choice([20, 64]), chance.choice([1, 3, 9, 300])
        regular = chance.random() < 0.5

        def values(make, count=None, longest=longest, regular=regular):
            count = count or (longest if regular else chance.randrange(longest + 1))
            return " ".join([str(count), *(str(make()) for _ in range(count))])

        def line(bits=bits, values=values):
            ids = [values(lambda: chance.getrandbits(bits), n) for n in (None, 6, 3)]
            small = values(lambda: chance.getrandbits(31))
            floats = [values(chance.random, n) for n in (None, 2)]
            return " ".join([f"1 id{chance.getrandbits(9)}", floats[0], *ids, floats[1], small])

        site.write(f"data/{number}", "\n".join(line() for _ in range(chance.randrange(1, 70))))
    slots = [
        {"name": "weights", "type": "float"},
        {"name": "list"},
        {"name": "matrix", "shape": [2, 3]},
        {"name": "three"},
        {"name": "dense", "type": "float", "shape": [2]},
        {"name": "small"},
    ]
    return {"files": ["data"], "slots": slots, "prefix": ["ins_id"]}


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 300, "shuffle": True, "index": True},
        {"batch_size": 256, "tail": "pad", "rank": 1, "world": 2},
        {"batch_size": 1301, "tail": "pad", "shuffle": True},
        {"batch_size": 7, "shuffle": True, "records": (5, 200), "slots": ["dense", "three"]},
        {"batch_size": 64, "slots": ["small", "matrix"], "int32_ids": True},
        {"batch_size": 1, "records": (0, 3), "rank": 1, "world": 2},
        {"batch_size": 200, "shuffle": True, "keys": "rows"},
        {"batch_size": 200, "keys": "unique", "index": True},
        {"batch_size": 90, "shuffle": True, "stack": {"ids": ["matrix", "matrix"], "x": "dense"}},
        {"batch_size": 300, "shuffle": True, "pad": {"list": 4, "weights": 2}, "omit": "lengths"},
        {"batch_size": 300, "pad": {"small": 5}, "pad_side": "left", "omit": "offsets"},
    ],
)
def test_both_packers_give_the_same_bytes(gpu, packer, options):
    daemon = gpu.serve(top=ROOMY, **mixed_files(gpu, random.Random(1)))
    on_host = daemon.reader("ctr", **options)
    if packer == "trainer" and options.get("keys") == "unique":
        assert served_by(daemon, packer, **options) is None
        return
    on_device = daemon.reader("ctr", device="cuda", packer=packer, **options)
    for number in range(2):
        on_host.set_epoch(number)
        on_device.set_epoch(number)
        assert list(map(raw, on_device)) == list(map(raw, on_host))
    assert daemon.status()["readers"][0]["packer"] == packer


@pytest.mark.parametrize("packer", ["auto", "copy"])
@pytest.mark.parametrize("options", [{"phase": "join"}, {"shuffle_slots": ["list"]}, {}])
def test_page_views_donors_and_inferred_shapes_on_both_packers(gpu, packer, options):
    chance = random.Random(5)

    def line(number):
        key = logkey(chance.randrange(40) + number // 150 * 40, 222, chance.randrange(5))
        count, rows = chance.randrange(4), 2 if number < 150 else 4
        return f"1 {key} {count}{f' {number}' * count} {rows}{' 0.5' * rows}\n"

    slots = [{"name": "list"}, {"name": "d", "type": "float", "shape": [-1, 2]}]
    keys = {"slots": slots, "prefix": ["logkey"], "page_views": True}
    daemon = gpu.serve("".join(map(line, range(300))), ROOMY, **keys)
    options = options | {"batch_size": 16, "shuffle": True, "records": (0, 30)}
    on_device = daemon.reader("ctr", device="cuda", packer=packer, **options)
    assert list(map(raw, on_device)) == list(map(raw, daemon.reader("ctr", **options)))


def test_a_stream_is_staged(gpu):
    keys = mixed_files(gpu, random.Random(2)) | {"mode": "stream", "shuffle_window": 50}
    daemon = gpu.serve(top=ROOMY, **keys)
    on_host, on_device = (
        daemon.reader("ctr", 33, shuffle=True, index=True, device=d) for d in ("cpu", "cuda")
    )
    assert list(map(raw, on_device)) == list(map(raw, on_host))
    assert daemon.status()["readers"][0]["packer"] == "staged"
    with pytest.raises(slotfeed.InvalidError, match="only a pass in memory can be resident"):
        daemon.reader("ctr", device="cuda", packer="resident")


def test_dump_reads_a_device_and_fixed_layouts_need_no_scan(gpu):
    gpu.configure(GOOD * 600, ROOMY, batch_size=257)
    for packer in PACKERS:
        assert gpu.dump("--device", "cuda:1", "--packer", packer) == gpu.dump()


def test_a_pass_is_resident_only_within_the_budget(gpu):
    daemon = gpu.serve(numbered(1000), {"resident_limit": "50KiB"})
    if not daemon.status()["gpu_kernels"]:
        pytest.skip("built without nvcc, so the default is to copy")
    first = [daemon.reader("ctr", device="cuda") for _ in range(2)]
    second = daemon.load("ctr")
    staged, elsewhere = (daemon.reader(second, device=name) for name in ("cuda:0", "cuda:1"))
    packers = [reader["packer"] for reader in reversed(daemon.status()["readers"])]
    assert packers == ["resident", "resident", "staged", "resident"]
    assert epoch(staged) == epoch(elsewhere) == epoch(first[1])
    with pytest.raises(slotfeed.LimitError, match="resident_limit"):
        daemon.reader(second, device="cuda", packer="resident")
    first.clear()
    until(lambda: len(daemon.status()["readers"]) == 2)
    assert len(epoch(daemon.reader(second, device="cuda", packer="resident"))) == 1000


@pytest.mark.parametrize("bits", [31, 64])
@pytest.mark.parametrize("longest", [1, 30, 700, 12_000])  # From 256 records a tile to none.
def test_records_of_one_size_go_through_the_fused_kernel(gpu, bits, longest):
    chance = random.Random(longest)
    lengths = [1, 3, longest, 1, 1, 0]

    def line(_):
        lists = [[chance.getrandbits(bits) for _ in range(length)] for length in lengths]
        lists.insert(2, [chance.random() for _ in range(5)])
        return " ".join(str(n) for values in lists for n in (len(values), *values)) + "\n"

    slots = [{"name": f"C{number}"} for number in range(len(lengths))]
    slots.insert(2, {"name": "dense", "type": "float", "shape": [-1]})
    count = 600 if longest < 100 else 20
    daemon = gpu.serve("".join(map(line, range(count))), ROOMY, slots=slots)
    for options in (
        {"batch_size": count // 2 + 1, "shuffle": True, "index": True, "keys": "rows"},
        {"batch_size": 7, "records": (0, 9), "tail": "pad", "int32_ids": bits == 31},
        {"batch_size": 1, "records": (0, 1), "rank": 1, "world": 2},
        {"batch_size": 300, "stack": {"ids": ["C4", "C0"]}, "omit": "lengths", "pad": {"C1": 4}},
    ):
        assert served_by(gpu.connect(), "trainer", **options) == list(
            map(raw, daemon.reader("ctr", **options))
        )


def test_a_record_of_over_64_kib_has_wider_offsets_on_the_device(gpu):
    lines = (f"{n}{f' {2**40 + n}' * n} 1 {n}\n" for n in (3, 9000, 0))
    daemon = gpu.serve("".join(lines), ROOMY, slots=[{"name": "a"}, {"name": "b"}])
    assert served_by(daemon, "trainer") == list(map(raw, daemon.reader("ctr")))


def test_a_program_goes_on_from_any_seek_and_keeps_any_number_of_batches(gpu):
    daemon = gpu.serve(numbered(300), ROOMY)
    on_host, reader = (
        daemon.reader("ctr", 7, shuffle=True, entries=4, **options)
        for options in ({}, {"device": "cuda", "packer": "trainer"})
    )
    for number in range(4):
        next(iter(reader))  # The batches after it are being sized.
        for each in on_host, reader:
            each.set_epoch(number + 1)
        kept = list(reader)
        assert list(map(raw, kept)) == list(map(raw, on_host))
    gpu.kill()
    assert sorted(epoch(kept)) == list(range(300))


@pytest.mark.parametrize("device", ["cuda", "pinned"])
def test_a_trainer_ahead_of_its_stream_waits_for_it_and_can_keep_every_batch(gpu, device):
    reader = gpu.serve(numbered(100)).reader("ctr", 1, device=device, entries=4)
    for batch in reader:
        batch.record_stream(0)
    assert reader.counters()["copies"] == 0
    kept = list(reader)
    gpu.kill()
    assert epoch(kept) == list(range(100))


def test_devices_are_matched_by_uuid(gpu):
    gpu.environment["CUDA_VISIBLE_DEVICES"] = "1"
    daemon = gpu.serve(numbered(3))
    batch = next(iter(daemon.reader("ctr", device="cuda:1")))
    assert (batch["b"].values.__dlpack_device__(), numbers(batch)) == ((2, 1), [0, 1, 2])
    with pytest.raises(slotfeed.DeviceError, match="CUDA_VISIBLE_DEVICES"):
        daemon.reader("ctr", device="cuda:0", packer="copy")
    with pytest.raises(slotfeed.DeviceError, match="no cuda:2"):
        daemon.reader("ctr", device="cuda:2")


def test_a_killed_trainers_device_memory_returns(gpu):
    script = """
        import sys, slotfeed
        batch = next(iter(reader := slotfeed.connect(sys.argv[1]).reader("ctr", device="cuda")))
        print("reading")
        input()
    """
    gpu.serve().load("ctr", gpu.write("part-0", numbered(1000)))
    idle = gpu.holdings()
    trainer = python(script, gpu.socket, env=trainer_environment())
    assert trainer.stdout.readline() == "reading\n"
    assert gpu.holdings()[2] > idle[2]
    trainer.kill()
    trainer.communicate()
    until(lambda: gpu.holdings()[::2] == idle[::2])


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("HOST_DRIVER_MEMORY", "1000", "cuMemCreate: out of memory.*free memory on the GPU"),
        ("HOST_DRIVER_FAULT_AFTER", "20", "illegal memory access.*must be restarted"),
    ],
)
def test_a_device_failure_reaches_its_reader_and_spares_the_others(gpu, variable, value, message):
    gpu.environment[variable] = value
    daemon = gpu.serve(numbered(1000))
    with pytest.raises(slotfeed.DeviceError, match=message):
        epoch(daemon.reader("ctr", device="cuda", packer="staged"))
    assert len(epoch(daemon.reader("ctr"))) == 1000
    assert re.search(f"CPU and pinned readers go on: .*{message}", gpu.ctl("status").stdout)


def test_asking_for_cuda_without_a_gpu_gives_a_clear_error(site):
    site.environment["CUDA_VISIBLE_DEVICES"] = ""
    message = site.configure(GOOD).ctl("dump", "ctr", "--device", "cuda", status=1).stderr
    assert "no NVIDIA driver" in message or "CUDA failed in cuInit" in message


@pytest.mark.parametrize("device", ["cuda:1", "pinned"])
def test_a_working_set_goes_to_the_device_and_back(gpu, device):
    daemon = gpu.serve(GOOD, {"tables": {"t": {"width": 1}}}, table="t")
    table = daemon.table("t")
    table.set([12], [[5]])
    with daemon.begin_pass("ctr", device=device) as working:
        assert working._batch.cpu()["rows"].values.tolist() == [[0], [5], [0], [0]]
        if device == "pinned":
            working.rows[0] = 7
        else:
            address = cuda.tensor_in(working.rows.__dlpack__())[0]
            unnoted, seven = (
                cuda.made(1, "cuStreamCreateWithPriority", cuda.NON_BLOCKING, 0),
                np.float32([7]),
            )
            cuda.call(1, "host_driver_sleep", cuda.P(unnoted), 300)
            cuda.copy(1, address, seven.ctypes.data, 4, unnoted)
    assert table.get([11, 12]).tolist() == [[7], [5]]


@pytest.mark.parametrize("packer", ["resident", "copy"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("phase", "samples"),
    [
        ("walks", []),
        ("pairs", []),
        ("pairs", [3, 2]),
        ("infer", [2, 1, 4]),
        ("pairs", [1000, 1000]),
    ],
)  # The last might be too large to sample at once.
def test_a_graphs_kernels_draw_what_the_cpu_does(gpu, packer, weighted, phase, samples):
    keys = {"weighted_sample": weighted, "samples": samples, "excluded_train_pair": "i2u"}
    daemon = shop(gpu, ROOMY, return_weight=True, **keys).start()
    options = {"batch_size": 3001, "shuffle": True, "seed": 5, "phase": phase, "tail": "pad"}
    on_device = daemon.reader("ctr", device="cuda", packer=packer, **options)
    assert list(map(raw, on_device)) == list(map(raw, daemon.reader("ctr", **options)))
    assert daemon.status()["readers"][-1]["packer"] == packer


@pytest.mark.parametrize("feature", table())
def test_features_give_the_cpus_bytes_on_every_packer(gpu, feature):
    daemon = gpu.configure(top={"datasets": datasets_for(gpu, feature), **ROOMY}).start()
    options = {"shuffle": True, "batch_size": 16, **FEATURES[feature][1]}
    expected = list(map(raw, daemon.reader("ctr", **options)))
    for packer in PACKERS:
        is_refused = packer == "trainer" and feature in NOT_IN_A_PROGRAM
        assert served_by(daemon, packer, **options) == (None if is_refused else expected)


@pytest.mark.parametrize("batch_size", [7, 5000])
@pytest.mark.parametrize(
    "options",
    [
        {"slots": ["past.n", "user", "past.item.tags", "pair", "past.price"], "int32_ids": True},
        {"slots": ["past.item"]},
        {"pad": {"past.item": 3, "user": 2}, "negatives": {"slot": "item", "count": 9}},
        {
            "sequences": "past",
            "split": "train",
            "balance": {"slot": "past.n"},
            "rank": 1,
            "world": 2,
        },
        {"grouped": True, "negatives": {"slot": "item", "shared": True}, "tail": "pad"},
    ],
)
def test_gathered_columns_lie_between_those_that_kernels_write(gpu, options, batch_size):
    keys = {
        "histories": {"past": {"by": "user", "of": ["n", "item", "price"], "last": 4}},
        "splits": {"valid": {"fraction": 0.3}, "train": {}},
        "groups": {"by": "request", "once": ["user", "past"]},
    }
    log = event_model.random_log(2, batch_size * 2 + 80)
    datasets = event_model.datasets_for(gpu, log, **keys)
    daemon = gpu.configure(top={"datasets": datasets, **ROOMY}).start()
    options = {"batch_size": batch_size, "shuffle": True, **options}
    expected = list(map(raw, daemon.reader("ctr", **options)))
    is_in_a_program = not options.keys() & {"int32_ids", "sequences", "grouped"}
    for packer in PACKERS:
        is_served = packer != "trainer" or is_in_a_program
        assert served_by(daemon, packer, **options) == (expected if is_served else None)


@pytest.mark.parametrize("seed", range(6))
def test_a_program_joins_draws_and_pads_as_the_cpu_does(gpu, seed):
    chance = random.Random(seed)
    keys = {
        "histories": {"past": {"by": "user", "of": ["n", "item", "price"], "last": 1 + seed * 3}},
        "splits": {"valid": {"fraction": 0.3}, "train": {}},
    }
    datasets = event_model.datasets_for(gpu, event_model.random_log(seed, 700), **keys)
    daemon = gpu.configure(top={"datasets": datasets, **ROOMY}).start()
    options = {
        "batch_size": chance.choice([33, 300]),
        "shuffle": True,
        "seed": seed,
        "index": True,
        "split": chance.choice([None, "valid", "train"]),
        "negatives": {"slot": "item", "count": 3} | ({"exclude_by": "user"} if seed % 3 else {}),
        "pad": chance.choice([None, {"past.item": 3, "past.item.tags": 5, "past.price": 30}]),
        "pad_side": chance.choice(["left", "right"]),
    }
    assert served_by(daemon, "trainer", **options) == list(
        map(raw, daemon.reader("ctr", **options))
    )
