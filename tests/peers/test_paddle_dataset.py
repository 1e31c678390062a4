"""slotfeed.paddle in place of Paddle's own classes."""

import json
import random
import shlex
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import paddle
import pytest
from harness import PROGRAMS, SLOTS, logkey, numbered
from paddle_feed import Feed

import slotfeed
from slotfeed.paddle import InMemoryDataset, QueueDataset, infer_from_dataset, train_from_dataset

GENERATOR = """
from paddle.distributed import fleet

class Reader(fleet.MultiSlotDataGenerator):
    def generate_sample(self, line):
        def samples():
            click, price, *words = line.split(",")
            ids = [int(word) for word in words]
            yield [("click", [int(click)]), ("words", ids), ("price", [float(price)])]
        return samples

Reader().run_from_stdin()
"""


@pytest.fixture
def static():
    paddle.enable_static()
    with paddle.pir_utils.OldIrGuard():
        yield paddle.static.Executor(paddle.CPUPlace())
    paddle.disable_static()


def make_model(executor):
    """Each call starts from the same parameters."""
    main, startup, scope = paddle.static.Program(), paddle.static.Program(), paddle.static.Scope()
    main.random_seed = startup.random_seed = 1
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        click = paddle.static.data("click", [-1, 1], "int64")
        words = paddle.static.data("words", [-1, 1], "int64", lod_level=1)
        price = paddle.static.data("price", [-1, 1], "float32")
        pooled = paddle.static.nn.sequence_pool(paddle.static.nn.embedding(words, [50, 4]), "sum")
        logit = paddle.static.nn.fc(paddle.concat([pooled.reshape([-1, 4]), price], 1), 2)
        loss = paddle.nn.functional.cross_entropy(logit, click)
        paddle.optimizer.SGD(0.5).minimize(loss)
    executor.run(startup, scope=scope)
    return main, scope, [click, words, price], logit, loss


def clicks(count):
    chance = random.Random(1)
    for _ in range(count):
        words = [chance.randrange(50) for _ in range(chance.randint(1, 4))]
        yield int(words[0] > 24), round(chance.random(), 3), words


@pytest.mark.parametrize("kind", ["InMemoryDataset", "QueueDataset"])
def test_one_model_has_the_same_losses_from_either_dataset(site, static, kind):
    raw = site.write(
        "raw", "".join(",".join(map(str, [c, p, *w])) + "\n" for c, p, w in clicks(2000))
    )
    command = shlex.join([sys.executable, str(site.write("reader.py", GENERATOR))])

    def prepared(module, variables):
        dataset = getattr(module, kind)()
        dataset.init(batch_size=50, thread_num=1, use_var=variables, pipe_command=command)
        dataset.set_filelist([str(raw)])
        if kind == "InMemoryDataset":
            dataset.load_into_memory()
            assert dataset.get_memory_data_size() == 2000
        return dataset

    main, scope, variables, _, loss = make_model(static)
    loader = paddle.base.io.DataLoader.from_dataset(
        prepared(paddle.distributed, variables), [paddle.CPUPlace()], False
    )
    theirs = [static.run(main, feed, [loss], scope=scope)[0].item() for feed in loader]

    main, scope, variables, _, loss = make_model(static)
    steps = train_from_dataset(
        static, main, prepared(slotfeed.paddle, variables), scope, fetch_list=[loss]
    )
    assert [step[0].item() for step in steps] == theirs
    assert len(theirs) == 40 and np.mean(theirs[-10:]) < np.mean(theirs[:10]) - 0.05


def test_inference_changes_nothing_and_dumps_fields_by_ins_id(site, static):
    lines = [
        f"1 id{n} 1 {c} {len(w)} {' '.join(map(str, w))} 1 {p}\n"
        for n, (c, p, w) in enumerate(clicks(7))
    ]
    main, scope, variables, logit, loss = make_model(static)
    dataset = InMemoryDataset()
    dataset.init(batch_size=3, use_var=variables)
    dataset.update_settings(parse_ins_id=True)
    dataset.set_filelist([site.write("part", "".join(lines))])
    dataset.load_into_memory(is_shuffle=True)
    options = {
        "fetch_list": [loss],
        "dump_fields": [logit, "click"],
        "dump_fields_path": site.folder / "dump",
    }
    first, second = (infer_from_dataset(static, main, dataset, scope, **options) for _ in "12")
    assert first == second
    rows = sorted(
        line.split("\t") for line in (site.folder / "dump/part-00000").read_text().splitlines()
    )
    assert [(row[0], row[3]) for row in rows] == [
        (f"id{n}", f"click:1:{c}") for n, (c, *_) in enumerate(clicks(7))
    ]
    assert all(row[2].startswith(f"{logit.name}:2:") for row in rows)


def test_paddle_3s_default_static_mode(site, capsys):
    dataset = QueueDataset()
    dataset.set_filelist([site.write("part", "1 a 2 1 2\n1 b 2 3 4\n")])
    paddle.enable_static()
    try:
        executor, main, startup = (
            paddle.static.Executor(),
            paddle.static.Program(),
            paddle.static.Program(),
        )
        with paddle.static.program_guard(main, startup):
            x = paddle.static.data("x", [-1, 2], "float32")
            total, loss = x.sum(1), paddle.static.nn.fc(x, 1).mean()
            dataset.init(use_var=[x], parse_ins_id=True)
            executor.run(startup)
            dump = {"dump_fields": {"sum": total, "x": "x"}, "dump_fields_path": site.folder}
            seen = []
            handler = SimpleNamespace(var_dict={"t": total}, period_secs=0, handler=seen.append)
            infer_from_dataset(executor, main, dataset, fetch_handler=handler, **dump)
            paddle.optimizer.SGD(0.01).minimize(loss)
        executor.run(startup)
        first, second = (
            train_from_dataset(executor, main, dataset, fetch_list=[loss], print_period=2)
            for _ in "12"
        )
        with pytest.raises(slotfeed.InvalidError, match="this program trains"):
            infer_from_dataset(executor, main, dataset)
    finally:
        paddle.disable_static()
    assert second[0] < first[0] and capsys.readouterr().out.count("value_0: ") == 2
    assert [each["t"].tolist() for each in seen] == [[3], [7]]
    assert (site.folder / "part-00000").read_text().splitlines()[1] == "b\t\tsum:1:7.0\tx:2:3.0:4.0"


def order(dataset, slot="b"):
    return [n for feed in dataset for n in feed[slot].values.ravel().tolist()]


def test_the_life_of_an_in_memory_dataset_in_dynamic_mode(site):
    dataset = InMemoryDataset()
    dataset.init(batch_size=8, thread_num=2, use_var=SLOTS)
    dataset.set_filelist([site.write("today", numbered(30, 1))])
    dataset.load_into_memory()
    dataset.set_filelist([site.write("tomorrow", numbered(5, 100))])
    dataset.preload_into_memory()
    assert order(dataset) == list(range(1, 31))
    feed = next(iter(dataset))
    assert (paddle.nn.Linear(2, 3)(feed["d"]).shape, feed["b"].values.shape) == ([8, 3], [8, 1])

    dataset.local_shuffle()
    shuffled = order(dataset)
    assert order(dataset) == shuffled != sorted(shuffled)
    dataset.slots_shuffle(["b"])
    assert order(dataset) != shuffled
    dataset.slots_shuffle([])
    assert order(dataset) == shuffled
    dataset.global_shuffle()
    assert order(dataset) != shuffled

    dataset.wait_preload_done()
    assert (order(dataset), dataset.get_shuffle_data_size()) == (list(range(100, 105)), 5)
    dataset.release_memory()
    assert dataset.get_memory_data_size() == 0
    with pytest.raises(slotfeed.InvalidError, match="load_into_memory"):
        order(dataset)
    with pytest.raises(slotfeed.InvalidError, match="unknown settings: batchsize"):
        QueueDataset().init(batchsize=1)


def test_merging_and_phases(site):
    dataset = InMemoryDataset()
    settings = {"data_feed_type": "PaddleBoxDataFeed", "pv_batch_size": 9}
    dataset.init(batch_size=2, use_var=[{"name": "x"}, {"name": "y"}], **settings)
    lines = [
        f"1 {logkey(n // 2, rank=n + 1)} {half}\n"
        for half in ("1 5 1 0", "1 0 1 9")
        for n in range(3)
    ]
    dataset.set_filelist([site.write("part", "".join(lines))])
    dataset.load_into_memory()
    assert dataset.get_memory_data_size() == 6
    dataset._set_merge_by_lineid()  # As in Paddle, these may come after the load.
    dataset.set_enable_pv_merge(True)
    assert (order(dataset, "y"), dataset.get_pv_data_size()) == ([9, 9, 9], 2)
    dataset.set_current_phase(1)
    (feed,) = dataset
    assert feed["rank_offset"][:, 0].tolist() == [1, 2, 3]


def test_a_description_becomes_a_config(site):
    desc = """\ufeff# A comment.
        name: "MultiSlotInMemoryDataFeed"  batch_size: 2  pipe_command: "cat"
        multi_slot_desc {
          slots { name: "s" type: "uint64" is_used: true }
          slots { name: "skipped" type: "uint64" }
          slots { name: "d" type: "float" is_dense: true is_used: true shape: -1 shape: 2 }
        }"""
    command = [
        sys.executable,
        "-m",
        "slotfeed.paddle",
        site.write("desc", desc),
        "part",
        "--name",
        "ctr",
    ]
    site.config.write_bytes(subprocess.check_output(command))
    assert json.loads(site.config.read_text())["datasets"]["ctr"]["dialect"] == "paddle-memory"
    site.write("part", "2 5 0 1 x 2 1 2\n")
    assert site.dump()[0]["columns"] == {
        "s": {"values": ["5"], "offsets": [0, 1]},
        "d": {"values": [1, 2], "shape": [1, 2]},
    }
    with pytest.raises(slotfeed.InvalidError, match=r"not a DataFeedDesc: 1:1.*nmae"):
        slotfeed.paddle.config_of('nmae: "x"')


def test_paddles_own_feed_reads_convert_as_a_pipe_command(site):
    site.configure(numbered(6), dialect="paddle-memory")
    command = f"{PROGRAMS}/bin/slotfeedctl --config {site.config} convert ctr -"
    (tensors,) = Feed("queue", SLOTS, [site.folder / "part-0"], 6, command=command).batches()
    assert np.array(tensors["b"]).ravel().tolist() == list(range(6))
    assert tensors["a"].lod() == [[0, 1, 2, 4, 7, 8, 9]]


@pytest.mark.parametrize("kind", ["InMemoryDataset", "QueueDataset"])
def test_a_script_trains_alike_with_only_its_import_changed(site, static, kind, monkeypatch):
    """The calls are those of PaddleRec's trainer, and Paddle's own goes through the same method."""
    lines = (f"1 {c} {len(w)} {' '.join(map(str, w))} 1 {p}\n" for c, p, w in clicks(500))
    path = site.write("part", "".join(lines))
    monkeypatch.chdir(site.folder)  # Paddle's trainer leaves a file behind.

    def parameters(module, epochs=2):
        executor = module.static.Executor(module.CPUPlace())
        main, scope, variables, _, loss = make_model(executor)
        dataset = getattr(module.distributed, kind)()
        dataset.init(use_var=variables, pipe_command="cat", batch_size=50, thread_num=1)
        dataset._set_use_ps_gpu(False)
        dataset.set_filelist([str(path)])
        if kind == "InMemoryDataset":
            dataset.load_into_memory()
        for _ in range(epochs):
            executor.train_from_dataset(
                program=main, dataset=dataset, scope=scope, fetch_list=[loss], fetch_info=["loss"]
            )
        found = (np.array(scope.find_var(each.name).get_tensor()) for each in main.all_parameters())
        return np.concatenate([each.ravel() for each in found])

    ours = parameters(slotfeed.paddle)
    assert np.allclose(ours, parameters(paddle), atol=1e-6)
    assert not np.allclose(ours, parameters(slotfeed.paddle, epochs=1), atol=1e-3)
