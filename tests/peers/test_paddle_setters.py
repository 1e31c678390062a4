"""Every setter of the real wheel's dataset classes, on slotfeed.paddle's."""

import inspect

import paddle.base.dataset
import paddle.distributed.fleet.dataset.dataset
import pytest
from harness import SLOTS, numbered

import slotfeed
from slotfeed.paddle import InMemoryDataset, QueueDataset

# By the wheel's names for them: arguments that suit lines of `numbered`.
ARGUMENTS = {
    "batch_size": 4,
    "current_phase": 0,
    "data_feed_type": "MultiSlotInMemoryDataFeed",
    "date": "20240131",
    "download_cmd": "cat",
    "enable_heter_ps": False,
    "enable_pv_merge": False,
    "enable_shuffle_uid": True,
    "fea_eval": True,
    "fleet_send_batch_size": 800,
    "fleet_send_sleep_seconds": 2,
    "fs_name": "",
    "fs_ugi": "",
    "generate_uni_feasigns": False,
    "input_type": 0,
    "merge_by_sid": True,
    "merge_size": -1,
    "parse_content": False,
    "parse_ins_id": False,
    "parse_logkey": False,
    "pass_id": 3,
    "pipe_command": "cat",
    "psgpu": None,
    "pv_batch_size": 2,
    "queue_num": 2,
    "rank_offset": "rank_offset",
    "record_candidate_size": 100,
    "shard_num": 1,
    "so_parser_name": "",
    "thread_num": 2,
    "trainer_num": 1,
    "uid_slot": "label",
    "use_ps_gpu": False,
    "var_list": SLOTS,
}


def setters_of(wheels):
    for name, function in inspect.getmembers(wheels, inspect.isfunction):
        if name.lstrip("_").startswith("set_"):
            yield name, list(inspect.signature(function).parameters.values())[1:]


CLASSES = [
    each
    for module in (paddle.base.dataset, paddle.distributed.fleet.dataset.dataset)
    for each in vars(module).values()
    if inspect.isclass(each) and issubclass(each, module.DatasetBase)
]


def served(dataset, slot="b"):
    if isinstance(dataset, InMemoryDataset):
        dataset.load_into_memory()
    return [batch[slot].values.tolist() for batch in dataset.reader()]


@pytest.mark.parametrize("wheels", CLASSES, ids=lambda each: f"{each.__module__}.{each.__name__}")
def test_each_setter_takes_the_wheels_arguments(site, wheels):
    dataset = InMemoryDataset() if hasattr(wheels, "load_into_memory") else QueueDataset()
    given = ARGUMENTS | {"filelist": [site.write("part", numbered(3, 1))]}
    for name, parameters in setters_of(wheels):
        if name == "set_graph_config":  # It has nothing that could be turned off.
            continue
        setter = getattr(dataset, name)
        setter(*(given[each.name] for each in parameters if each.default is each.empty))
        setter(*(given[each.name] for each in parameters))
        setter(**{each.name: given[each.name] for each in parameters})
    assert served(dataset) == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("_set_use_ps_gpu", [True], "GPU parameter server"),
        ("_set_heter_ps", [True], "heterogeneous trainers"),
        ("_set_generate_unique_feasigns", [True, 8], "keys()"),
        ("_set_trainer_num", [4], "mpirun"),
        ("set_so_parser_name", ["parser.so"], "plug-in"),
        ("set_graph_config", [{"walk_len": 8}], "docs/graphs.md"),
    ],
)
def test_what_has_no_counterpart_is_refused_by_name(name, arguments, reason):
    assert any(hasattr(wheels, name) for wheels in CLASSES)
    with pytest.raises(
        slotfeed.InvalidError, match=f"{name.lstrip('_')}.* is not supported"
    ) as why:
        getattr(InMemoryDataset(), name)(*arguments)
    assert reason in str(why.value)


def test_a_merge_size_of_0_takes_groups_of_any_size(site):
    dataset = InMemoryDataset()
    dataset.init(batch_size=9, use_var=[{"name": "x"}, {"name": "y"}], parse_ins_id=True)
    dataset.set_filelist([site.write("part", "1 a 1 5 1 0\n1 a 1 0 1 6\n1 b 1 7 1 8\n")])
    dataset._set_merge_by_lineid(merge_size=0)
    assert (served(dataset, "y"), dataset.get_memory_data_size()) == ([[6, 8]], 2)
