"""A graph's files and config."""

import gzip

import pytest
from graph_model import configure, shop, unsigned, walks_of
from harness import lists_of

import slotfeed

ALL = {"walk_len": 2, "walk_degree": 9}


@pytest.mark.parametrize(
    "text",
    [
        "1\t2\n1\t3\t0.5\n4\t1",
        "1 2\n\n  1   3 \n4 1 2e3\n",
        '\ufeffMy edges\r\nsource,target,weight\r\n"1", "2",\r\n,,\r\n1.0,3.0,1\r\n4,1\r\n',
        "# a comment\n% another\n# a third\n1,2\n1\t3\n# and one more\n4 1\n",
    ],
)
def test_edges_as_people_save_them(site, text):
    assert walks_of(configure(site, {"a2a": text}, **ALL)) == [(1, 2), (1, 3), (4, 1)]
    counts = site.check()
    assert counts["lines"] == counts["records"] + counts["blank"] + counts["headers"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n3\n", ":2: an edge is two ids"),
        ("1;2\n", ":1: an edge is two ids, between tabs, spaces or commas"),
        ("1 2\nann bob\n", ":2: 'ann' is not an id"),
        ("1 18446744073709551616\n", ":1: '18446744073709551616' is not an id"),
        ("1,,2\n", ":1: '' is not an id"),
        ("1\t2\t0,5\n", "with a decimal point"),
        ("1,2,0,5\n", "more than two ids and a weight"),
        ("1 2 -1\n", "'-1' is not a weight"),
        ("1 2 nan\n", "'nan' is not a weight"),
        ("target,source\n1,2\n", ":1: 'target' is not an id"),
        ("a,b\r1,2\r", "carriage return"),
        ("1\t2\n#DIV/0!\t3\n", ":2: '#DIV/0!' is not an id"),
        ("%%MatrixMarket matrix\n9 9 1\n1 2\n", ":1: its line of sizes"),
        ("1\t\t5\n", "between tabs is empty"),
        ("\t2\t5\n", "between tabs is empty"),
        ("1 2\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_line_names_its_file_and_line(site, text, message):
    failure = configure(site, {"a2a": text}).failure()
    assert message in failure and "a2a.txt:" in failure


def test_any_id_commands_archives_and_named_files(site):
    dataset = {"pipe_command": "tr : ' '", "max_bad_lines": 1}
    configure(site, {"a2a": f"0:{2**64 - 1}\n7\n"}, dataset=dataset, **ALL)
    assert walks_of(site) == [(0, 2**64 - 1)]
    files = site.write("x", "5:6"), site.write("y.gz", gzip.compress(b"6:5"))
    assert walks_of(site, *files) == [(5, 6), (6, 5)]
    assert "one edge type" in shop(site).ctl("walks", "ctr", files[0], status=1).stderr


def test_node_files_give_the_starts_and_the_features(site):
    nodes = "type\tid\nu\t1\ta:40\tother:5\ta:41\nu 1 a:9\nu,3\n"
    daemon = configure(site, {"u2i": "1 7\n2 7\n"}, nodes=nodes, window=1).start()
    (batch,) = daemon.reader("ctr")
    rows = dict(zip(unsigned(batch["ids"]), lists_of(batch, "a"), strict=True))
    assert rows == {1: [40, 41], 7: []}
    assert batch["show"].values.tolist() == batch["click"].values.tolist() == [1] * 4
    facts = site.check()
    assert (facts["graph"]["nodes"], facts["graph"]["edges"]) == ({"u": 2, "i": 1}, {"u2i": 2})
    assert (facts["graph"]["repeated_nodes"], facts["unknown_tokens"]) == (1, 1)
    assert daemon.find("ctr").keys().ids.tolist() == [1, 2, 3, 7, 40, 41]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("x 1\n", "nodes.txt:1: no edge type has nodes of the type 'x'"),
        ("u 1 a:1,x\n", "'x' is not an id"),
        ("u 1 a:1 7\n", "'7' is not slot:value"),
        ("u 5\n", "no walk can start: no 'u' node has a 'u2i' edge"),
    ],
)
def test_bad_nodes(site, nodes, message):
    assert message in configure(site, {"u2i": "1 7\n"}, nodes=nodes).failure()


def test_ids_that_types_share_are_counted_and_walked_by_type(site):
    configure(site, {"u2i*": "1 2\n2 1\n"}, walk_len=4).start()
    assert walks_of(site) == [(1, 2, 1, 2), (2, 1, 2, 1)]
    assert "2 ids belong to nodes of several types" in site.log()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"meta_path": "u2i-u2i"}, "meta_path: 'u2i-u2i' does not join: u2i ends at a 'i'"),
        ({"meta_path": "u2i-i2x"}, "there is no edge type 'i2x'"),
        ({"meta_path": ""}, "meta_path: is required"),
        ({"first_node_type": "u;u"}, "path 2 of meta_path does not start at a 'u'"),
        ({"excluded_train_pair": "u2x"}, "nodes of the type 'x'"),
        ({"sage_mode": True}, "samples: is required"),
        ({"samples": "10;many"}, "samples[1]: must be a whole number"),
        ({"walk_len": 1}, "walk_len"),
        ({"dataset": {"mode": "stream"}}, "ctr.mode: unknown key"),
    ],
)
def test_a_wrong_config_names_its_key(site, keys, message):
    assert message in shop(site, **keys).failure()


def test_an_edge_type_is_named_by_its_ends(site):
    assert "source2target" in configure(site, {"friends": "1 2"}).failure()
    configure(site, {"u2buys2i*": "1 2", "i2buys2u": "2 3"}, meta_path="i2buys2u", **ALL)
    assert walks_of(site) == [(2, 1), (2, 3)]


def test_it_reloads_and_is_released_like_any_pass(site):
    daemon = configure(site, {"a2a": "1 2\n"}).start()
    first = daemon.reader("ctr", phase="walks")
    daemon.reload()
    assert daemon.find("ctr").id == first.pass_id
    site.write("a2a.txt", "1 30\n")
    daemon.reload()
    assert walks_of(site) == [(1, 30)]
    assert [unsigned(batch["walk"]) for batch in first] == [[1, 2]]
    with pytest.raises(slotfeed.InvalidError, match="fingerprint"):
        daemon.reader("ctr", phase="walks").load_state_dict(first.state_dict())
    first.close()
    daemon.release("ctr", wait=True)
    assert daemon.status()["memory"]["passes"] == 0


def test_one_that_does_not_fit_fails(site):
    text = "".join(f"{i} {i + 1}\n" for i in range(400_000))
    assert "memory_limit" in configure(site, {"a2a*": text}, {"memory_limit": "24MiB"}).failure()
