"""Configs that cannot work, and the manual's table of what goes with what."""

import pytest
from feature_table import FEATURES, SETTINGS, datasets_for, table
from harness import records_of, run

import slotfeed

ID, REAL = {"name": "a"}, {"name": "x", "type": "float"}
WORD = {"name": "w", "vocabulary": {}}
PAST = {"by": "a", "of": ["a"], "last": 2}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"where": [["b", ">", 0]]}, "where[0][0]: there is no slot 'b'"),
        ({"where": ["a", ">", 0]}, "where[0]: must be [slot, operator, value]"),
        ({"where": [["a", "=", 0]]}, "where[0][1]: "),
        ({"where": [["w", ">", "m"]]}, "where[0][2]: must be a number"),
        ({"where": [["a", "in", 3]]}, "where[0][2]: must be a list"),
        ({"splits": {"train": {}, "valid": {"fraction": 0.1}}}, "splits.valid: would be empty"),
        ({"splits": {"p": {"fraction": 0.6}, "q": {"fraction": 0.6}}}, "splits.q.fraction: "),
        ({"splits": {"p": {"last": 1}}}, "splits.p.by: is required"),
        ({"splits": {"p": {"last": 1, "by": "x"}}}, "splits.p.by: must be a slot of ids"),
        ({"splits": {"p": {}}, "fit": {"split": "q"}}, "fit.split: dataset 'ctr' has no split 'q'"),
        ({"downsample": {"rate": 2}}, "downsample.rate: "),
        ({"histories": {"h": {"by": "a", "of": ["a"]}}}, "histories.h.last: is required"),
        ({"histories": {"h": {"by": "a", "last": 2}}}, "histories.h.of: is required"),
        ({"histories": {"h": {**PAST, "by": "x"}}}, "histories.h.by: must be a slot of ids"),
        ({"histories": {"h": {**PAST, "of": ["a", "a"]}}}, "histories.h.of[1]: is listed twice"),
        ({"histories": {"h": {**PAST, "gap": 5}}}, 'histories.h.gap: needs "order"'),
        ({"histories": {"h": PAST}, "share": True}, 'histories.h: with "share" the files have no'),
        ({"histories": {"next": PAST}}, "histories.next: needs another name"),
        ({"groups": {"by": "a", "once": ["h"]}}, "groups.once[0]: there is no slot or history"),
        ({"explode": ["b"]}, "explode: there is no slot 'b'"),
        ({"slots": [{**REAL, "vocabulary": {}}]}, "slots[0].vocabulary: is for a uint64"),
        ({"slots": [ID, {**WORD, "vocabulary": "a"}]}, "slots[1].vocabulary: 'a' must be"),
        ({"slots": [{**ID, "standardize": True}]}, "slots[0].standardize: "),
        ({"slots": [{**ID, "buckets": {"quantiles": 1}}]}, "slots[0].buckets.quantiles: "),
        ({"slots": [{"name": "c", "cross": ["a", "x"]}, REAL]}, "slots[0].cross[1]: 'x' has reals"),
        ({"slots": [{"name": "c", "cross": "a"}]}, "slots[0].cross: must be a list"),
        ({"join": [{"on": "a", "dataset": "none"}]}, "join[0].dataset: there is no dataset"),
        ({"join": [{"on": "w", "dataset": "side"}]}, "join[0]: dataset 'side' has no slot 'w'"),
        ({"join": [{"on": "a", "dataset": "side", "key": "h"}]}, "join[0]: no key would match"),
        ({"join": [{"on": "a", "dataset": "ctr"}]}, "join: the joins form a cycle"),
        ({"join": [{"on": "a", "dataset": "side"}]}, "join: the joins form a cycle"),
    ],
)
def test_refusals_give_the_keys_path_and_the_reason(site, keys, message):
    side = {"format": "csv", "slots": [ID, {"name": "h", "hash": "xxh3"}]}
    if "cycle" in message:
        side["join"] = [{"on": "a", "dataset": "ctr"}]
    site.configure(
        top={
            "datasets": {"ctr": {"format": "csv", "slots": [ID, REAL, WORD], **keys}, "side": side}
        }
    )
    failure = run("bin/slotfeedd", "--config", site.config, "--check", status=1).stderr
    assert f"datasets.ctr.{message}" in failure


@pytest.mark.parametrize("feature", table())
def test_the_table_of_what_goes_with_what(site, feature):
    row, options = table()[feature], FEATURES[feature][1]
    assert set(row) == set(SETTINGS)
    datasets = {}
    for setting, keys in SETTINGS.items():
        site.configure(top={"datasets": (own := datasets_for(site, feature, **keys))})
        is_refused = row[setting] == "no" and bool(FEATURES[feature][0])
        run("bin/slotfeedd", "--config", site.config, "--check", status=int(is_refused))
        if not is_refused:
            datasets |= {setting: own["ctr"], "side": own["side"]}
    daemon = site.configure(top={"datasets": datasets}).start()
    expected = records_of(daemon, "memory", **options)["a"]
    for setting in datasets.keys() - {"side"}:
        if row[setting] == "yes":
            assert records_of(daemon, setting, **options)["a"] == expected, setting
            continue
        is_share = row[setting] == "exchanged"
        reason = "run slotfeed-exchange first" if is_share else "mode memory"
        with pytest.raises(slotfeed.InvalidError, match=reason):
            daemon.reader(setting, slots=["h.a"] if "histories" in feature else None, **options)
