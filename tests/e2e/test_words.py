"""name:value, value:name, libsvm and libffm."""

import pytest

SLOTS = [
    {"name": "click", "shape": [1]},
    {"name": "{1..2}"},
    {"name": "dense", "type": "float", "shape": [2], "default": 0},
]
SVM = [
    {"name": "label", "type": "float", "shape": [1]},
    {"name": "ids"},
    {"name": "weights", "type": "float"},
]


def test_names_repeat_are_absent_or_are_unknown_and_all_is_counted(site):
    text = "\ufeffclick:1 2:7 01:5 dense:.5 2:9 dense:2 1:\r\n\n  click:0\t1:3 \n"
    site.configure(text, format="name:value", slots=SLOTS)
    assert site.columns() == {
        "click": [[1], [0]],
        "1": [[], [3]],
        "2": [[7, 9], []],
        "dense": [[0.5, 2], [0, 0]],
    }
    facts = site.check()
    assert (facts["blank"], facts["unknown_tokens"], facts["slots"][3]["filled"]) == (1, 1, 2)


def test_bare_fields_and_a_prefix_lead_the_line(site):
    slots = [
        {"name": "show", "from": 1, "used": False},
        {"name": "click", "from": 2},
        {"name": "x", "from": "2"},
    ]
    site.configure(
        "req:7 1 0 55:2\nreq:8 1 1\n", format="value:name", slots=slots, prefix=["ins_id"]
    )
    assert site.columns() == {"ins_id": ["req:7", "req:8"], "click": [[0], [1]], "x": [[55], []]}
    site.write("part-0", "req 1 55:2\n")
    assert "starts with 2 bare fields, and the slots need 3" in site.failure()


@pytest.mark.parametrize(
    ("format_name", "line", "message"),
    [
        ("name:value", "1 click:1", "'1' is not name:value; a bare field"),
        ("name:value", "click:1 :5", "':5' is not name:value"),
        ("name:value", "1:7", "slot 'click': the value is missing"),
        (
            "name:value",
            "click:1 dense:1",
            "slot 'dense': there are 1 values, but its shape has room for 2",
        ),
        ("name:value", "click:1 click:0", "there are 2 values"),
        ("name:value", "click:1 1:x", "slot '1': 'x' is not an id"),
        ("name:value", "click:1\rclick:0", "carriage return"),
        ("value:name", "click:7 dense:9", 'whether "format" is name:value or value:name'),
        ("libsvm", "1 5", "'5' is not index:value"),
        ("libsvm", "1 5:", "'5:' is not index:value"),
        ("libsvm", "1 2:5:1", "is not index:value"),
        ("libsvm", "1 5:x", "slot 'weights': 'x' is not a number"),
        ("libsvm", "5:1", "slot 'label', from column 0: the value is missing"),
        ("libffm", "1 5:1", "is not field:index:value"),
        ("libffm", "1 ids:5:1", "is not field:index:value"),
    ],
)
def test_a_bad_line_says_why(site, format_name, line, message):
    site.configure(f"\n{line}\n", format=format_name, slots=SVM if "lib" in format_name else SLOTS)
    failure = site.failure()
    assert "part-0:2: " in failure
    assert message in failure


def test_libsvm_has_signed_labels_queries_and_comments(site):
    text = "# made by sklearn\n+1 qid:3 0:0 7:.5 # doc 1\n-1\n"
    site.configure(text, format="libsvm", slots=[*SVM, {"name": "qid"}])
    assert site.columns() == {
        "label": [[1], [-1]],
        "ids": [[0, 7], []],
        "weights": [[0, 0.5], []],
        "qid": [[3], []],
    }


def test_libffm_gives_all_fields_or_each_one(site):
    slots = [
        *SVM,
        {"name": "fields"},
        {"name": "f{0..1}", "from": "{0..1}"},
        {"name": "w1", "from": "1", "type": "float"},
    ]
    site.configure("1 1:5:2 0:0:1 1:6:3\n", format="libffm", slots=slots)
    assert site.columns() == {
        "label": [[1]],
        "ids": [[5, 0, 6]],
        "weights": [[2, 1, 3]],
        "fields": [[1, 0, 1]],
        "f0": [[0]],
        "f1": [[5, 6]],
        "w1": [[2, 3]],
    }


@pytest.mark.parametrize(
    "keys", [{"dialect": "paddle-memory"}, {"slots": [SVM[1] | {"default": 0}, SVM[2]]}]
)
def test_what_would_put_ids_and_weights_out_of_step_is_refused(site, keys):
    assert (
        "step" in site.configure("1 1:1\n", **{"format": "libsvm", "slots": SVM, **keys}).failure()
    )


def test_the_rules_apply_after_the_mapping(site):
    site.configure(
        "click:1 1:0 1:5 2:0\n", format="name:value", slots=SLOTS[:2], dialect="paddle-memory"
    )
    assert site.columns() == {"click": [[1]], "1": [[5]], "2": [[0]]}


@pytest.mark.parametrize(("format_name", "field"), [("libsvm", ""), ("libffm", "4:")])
def test_a_feature_with_a_missing_value_is_dropped_whole_or_filled(site, format_name, field):
    text = "1 @1:0.5 @2:nan @3:0.25\n0 @7:nan\n".replace("@", field)
    slots = SVM[1:]
    if field:
        slots += [{"name": "f", "from": "4"}, {"name": "w", "from": "4", "type": "float"}]
    assert 'list it in "missing"' in site.configure(text, format=format_name, slots=slots).failure()
    pairs = len(slots) // 2
    site.configure(text, format=format_name, slots=slots, missing=["nan"])
    assert [*site.columns().values()] == [[[1, 3], []], [[0.5, 0.25], []]] * pairs
    assert [slot["dropped"] for slot in site.check()["slots"]] == [2, 2] * pairs
    slots = [slot | {"default": 9} for slot in slots]
    site.configure(text, format=format_name, slots=slots, missing=["nan"])
    assert [*site.columns().values()] == [[[1, 2, 3], [7]], [[0.5, 9, 0.25], [9]]] * pairs
