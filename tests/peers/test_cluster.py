"""Jobs over three hosts."""

import json
import subprocess
import sys

from cluster import NETWORK
from harness import BUILD, SLOTS, numbered

TRAINER = """
import json, os, sys, torch, torch.distributed as dist, slotfeed

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
seen = []
with slotfeed.connect(sys.argv[1]) as daemon:
    for batch in daemon.reader(int(sys.argv[2]), 16, shuffle=True):
        model(batch.torch()["d"]).sum().backward()
        seen += batch["b"].values.tolist()
everyone = [None] * dist.get_world_size()
dist.all_gather_object(everyone, seen)
if dist.get_rank() == 0:
    print(json.dumps(everyone))
dist.destroy_process_group()
"""


def test_a_torchrun_job_finishes_with_uneven_files(linked_hosts, site):
    linked_hosts.serve(numbered(900), numbered(7, 900), None)
    pass_id, script = linked_hosts.exchange(), site.write("train.py", TRAINER)
    is_linked = linked_hosts.prefix
    master = f"{NETWORK}.1" if is_linked else "127.0.0.1"
    nodes = [
        subprocess.Popen(
            [
                *linked_hosts.inside(number),
                *[sys.executable, "-m", "torch.distributed.run", "--nnodes=3"],
                *[f"--node-rank={number}", f"--master-addr={master}", "--master-port=29517"],
                *[script, host.socket, str(pass_id)],
            ],
            env=site.environment | {"GLOO_SOCKET_IFNAME": "net" if is_linked else "lo"},
            stdout=subprocess.PIPE,
        )
        for number, host in enumerate(linked_hosts.sites)
    ]
    try:
        printed = [node.communicate(timeout=250)[0] for node in nodes]
    finally:
        for node in nodes:
            node.terminate()
    assert [node.returncode for node in nodes] == [0] * 3
    seen = json.loads(printed[0])
    assert sorted(n for own in seen for n in own) == list(range(907)) and min(map(len, seen)) > 250


WORKER = """
import json, sys, types
from pathlib import Path
from slotfeed.paddle import InMemoryDataset

fleet, folder = types.SimpleNamespace(worker_num=lambda: 3), Path(sys.argv[1])
dataset = InMemoryDataset()
dataset.init(use_var=json.loads(sys.argv[2]), batch_size=4, merge_size=2)
dataset.set_filelist(folder.glob("part-*"))
found = []
for _ in range(2):
    dataset.load_into_memory()
    before = dataset.get_memory_data_size(fleet)
    dataset.global_shuffle(fleet)
    batches = [[*b["a"].values.tolist(), *b["b"].values.tolist()] for b in dataset.reader()]
    found.append([before, dataset.get_shuffle_data_size(fleet), batches])
    dataset.release_memory()
(folder / "found").write_text(json.dumps(found))
"""


def test_paddle_workers_shuffle_globally_merge_and_sum_their_sizes(hosts):
    hosts.sites[0].write("part-0", "".join(f"1 id{n} 1 1 1 {n} 0 2 1 1\n" for n in range(1, 61)))
    hosts.sites[1].write("part-0", "".join(f"1 id{n} 1 1 0 1 {n} 2 1 1\n" for n in range(1, 51)))
    commands = [[sys.executable, "-c", WORKER, s.folder, json.dumps(SLOTS)] for s in hosts.sites]
    hosts.mpirun(commands, PYTHONPATH=BUILD / "python")
    for turn in zip(
        *(json.loads((s.folder / "found").read_text()) for s in hosts.sites), strict=True
    ):
        assert len({(before, after, len(batches)) for before, after, batches in turn}) == 1
        assert turn[0][:2] == [110, 50]
        ids = [n for _, _, batches in turn for batch in batches for n in batch]
        assert sorted(ids) == sorted([*range(1, 51)] * 2)
