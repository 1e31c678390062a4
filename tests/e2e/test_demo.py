import re
import runpy
import subprocess
import sys

import numpy as np
from harness import ROOT


def test_the_demo_learns():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/examples/demo.py"], text=True)
    first, *_, last = map(float, re.findall(r"AUC (\S+)", printed))
    assert (first, last >= 0.85) == (0.5, True)


def test_its_model_learns_as_well_from_sorted_data_on_disk_as_in_memory(site):
    demo = runpy.run_path(str(ROOT / "docs/examples/demo.py"))
    demo["write_click_logs"](site.folder)
    lines = [line for n in range(4) for line in (site.folder / f"part-{n}").open()]
    site.write("sorted", "".join(sorted(lines[40_000:], key=lambda line: line[2])))
    site.write("unseen", "".join(lines[:40_000]))
    slots = [{"name": "click", "shape": [1]}, {"name": "dense", "type": "float", "shape": [2]}]
    slots += [{"name": name} for name in demo["SPARSE"]]
    datasets = {
        "memory": {"slots": slots, "files": "sorted", "batch_size": 1024},
        "disk": {"like": "memory", "mode": "disk", "cache": "cache"},
        "stream": {"like": "memory", "mode": "stream"},
        "unseen": {"like": "memory", "files": "unseen"},
    }
    daemon = site.configure(top={"datasets": datasets}).start()

    def auc(name, seed):
        model = demo["Model"](daemon.reader("memory").schema)
        for batch in daemon.reader(name, shuffle=True, seed=seed):
            model.learn(batch)
        return demo["auc"](model, daemon.reader("unseen"))

    memory, disk = (np.array([auc(name, seed) for seed in range(6)]) for name in ("memory", "disk"))
    assert (
        abs(disk.mean() - memory.mean()) < 2 * memory.std(ddof=1) < memory.mean() - auc("stream", 0)
    )
