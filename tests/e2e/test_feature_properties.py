"""Conditions, splits, fits, crosses, explosions and joins, alone and together, against a model."""

from random import Random

import feature_model as model
import pytest
from harness import records_of

import slotfeed


def assert_served(daemon, source, served, seed):
    for split, records in served.items():
        if not records:
            continue
        found = records_of(daemon, source, split=split, batch_size=97)
        assert set(found) == set(records[0]), seed
        for name, cells in found.items():
            wanted = [record[name] for record in records]
            if name in ("gain", "price"):
                wanted = [pytest.approx(cell, rel=1e-6, abs=1e-6) for cell in wanted]
            assert cells == wanted, (seed, split, name)


@pytest.mark.parametrize("threads", [1, 8])
@pytest.mark.parametrize("mode", ["memory", "stream"])
def test_random_configs_give_what_the_model_does(site, mode, threads):
    model.write_csv(site.folder / "items.csv", model.ITEMS)
    datasets = {"items": {"format": "csv", "files": "items.csv", "slots": model.ITEM_SLOTS}}
    cases = {}
    for seed in range(threads, threads + 14):
        random = Random(f"{mode} {seed}")
        events = model.random_events(
            random, random.choice([40, 300, 2500 if seed % 5 == 0 else 90])
        )
        config = model.random_config(random, mode == "stream")
        cut = random.randrange(1, len(events))
        files = [site.folder / f"{seed}-{part}.csv" for part in range(2)]
        for path, rows in zip(files, (events[:cut], events[cut:]), strict=True):
            model.write_csv(path, rows)
        cases[seed] = files, model.expected(config, events)
        datasets[f"plain{seed}"] = {**config, "mode": mode}
        datasets[f"filling{seed}"] = datasets[f"cached{seed}"] = {
            **config,
            "mode": mode,
            "cache": "c",
        }
    daemon = site.configure(top={"datasets": datasets, "threads": threads}).start()
    for seed, (files, served) in cases.items():
        if served is None:
            with pytest.raises(slotfeed.DataError, match=r"is empty|no records"):
                daemon.load(f"plain{seed}", files)
            continue
        assert_served(daemon, daemon.load(f"plain{seed}", files), served, seed)
        fit = daemon.load(f"filling{seed}", files).describe()["fit"]
        cached = daemon.load(f"cached{seed}", files)
        assert_served(daemon, cached, {None: served[None]}, seed)
        assert (cached.describe()["fit"], cached.describe()["cache"]["hits"]) == (fit, 2)
