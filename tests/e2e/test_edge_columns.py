"""Edge lists as other tools write them: each is read rightly, or refused with advice that works."""

import json
import re

import pytest
from graph_model import configure, walks_of

ALL = {"walk_len": 2, "walk_degree": 99}
EDGES = [(11, 12), (12, 13)]
TRIPLES = [(n * 37 % 101, n % 3, n * 59 % 103) for n in range(1, 41)]


def graph(site, text, edge_type=None, **keys):
    configure(site, {"n2n": text}, **ALL, **keys)
    config = json.loads(site.config.read_text())
    config["datasets"]["ctr"]["graph"]["edges"]["n2n"] |= edge_type or {}
    site.config.write_text(json.dumps(config))
    return site


def advice(failure, key):
    """The value that a message gives for the key."""
    return json.JSONDecoder().raw_decode(failure.partition(f'"{key}": ')[2])[0]


def weights(site):
    (batch,) = site.dump("--phase", "infer")
    return sorted(batch["columns"]["edges_weight_1"]["values"])


WEIGHTED = {"samples": [9], "return_weight": True}
AMBIGUOUS = {
    "triples": ("head\trelation\ttail\n11\t0\t12\n12\t1\t13\n", {}),
    "named relations": ("subject\tpredicate\tobject\n11\tpart of\t12\n12\tis a\t13\n", {}),
    "triples, reversed": ("tail,relation,head\n12,0,11\n13,1,12\n", {}),
    "h r t": ("h r t\n11 0 12\n12 1 13\n", {}),
    "triples, in a comment": ("# head relation tail\n11 0 12\n12 1 13\n", {}),
    "reversed": ("target,source\n12,11\n13,12\n", {}),
    "reversed, in SNAP's way": ("# Nodes: 3\n# ToNodeId\tFromNodeId\n12\t11\n13\t12\n", {}),
    "reversed, above types": ("target,source\nint,int\n12,11\n13,12\n", {}),
    "reversed, above a title": ("dst src\nMy edges\n12 11\n13 12\n", {}),
    "reversed, in a comment above types": ("# dst src\nint int\n12 11\n13 12\n", {}),
    "reversed, with a prefix": ("edge_dst,edge_src\n12,11\n13,12\n", {}),
    "edge ids, with a prefix": ("edge_id,edge_src,edge_dst\n0,11,12\n1,12,13\n", {}),
    "triples, above types": ("head,relation,tail\nint,int,int\n11,0,12\n12,1,13\n", {}),
    "triples of unknown nodes": ("drug relation disease\n11 0 12\n12 1 13\n", {}),
    "a category as a weight": ("user_id,item_id,category_id\n11,12,3\n12,13,4\n", WEIGHTED),
    "a name that titles have": ("file,relation,owner\n11,0,12\n12,1,13\n", {}),
    "w first": ("w,u,v\n1,11,12\n2,12,13\n", {}),
    "weight first": ("weight,source,target\n1,11,12\n2,12,13\n", {}),
    "rating between": ("userId,rating,movieId\n11,5,12\n12,4,13\n", {}),
    "edge ids": ("id,a,b\n0,11,12\n1,12,13\n", {}),
    "time first": ("Title\ntimestamp,src,dst\n1700000001,11,12\n1700000002,12,13\n", {}),
    "time and weight": ("src,dst,timestamp,weight\n11,12,1700000001,0.5\n12,13,1700000002,2\n", {}),
    "pandas' index": (",source,target\n0,11,12\n1,12,13\n", {}),
    "pandas' index, tabs": ("\tsource\ttarget\n0\t11\t12\n1\t12\t13\n", {}),
    "pandas' index, no names": (",0,1\n0,11,12\n1,12,13\n", {}),
    "pandas' index, saved twice": ("Unnamed: 0,a,b\n0,11,12\n1,12,13\n", {}),
    "R's row names": ('"from" "to"\n"1" 11 12\n"2" 12 13\n', {}),
    "unknown names": ("drug,disease,effect\n11,12,7\n12,13,8\n", {}),
    "a time as a weight": ("11 12 1700000001\n12 13 1700000002\n", WEIGHTED),
    "a type as a weight": ("src,dst,edge_type\n11,12,0\n12,13,1\n", WEIGHTED),
}


@pytest.mark.parametrize(("text", "keys"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_ambiguous_columns_are_refused_with_the_setting_that_chooses_them(site, text, keys):
    failure = graph(site, text, dataset={"max_bad_lines": 99}, **keys).failure()
    assert re.search(r"n2n\.txt:\d: ", failure)
    columns = advice(failure, "columns")
    assert walks_of(graph(site, text, {"columns": columns}, **keys)) == EDGES


def test_triples_without_a_header_are_known_by_their_numbers(site):
    text = "".join(f"{h}\t{r}\t{t}\n" for h, r, t in TRIPLES)
    columns = advice(graph(site, text).failure(), "columns")
    found = walks_of(graph(site, text, {"columns": columns}))
    assert found == sorted((h, t) for h, _, t in TRIPLES)
    ratings = "".join(f"{h}\t{t}\t{r}\n" for h, r, t in TRIPLES)
    assert walks_of(graph(site, ratings)) == found


CLEAR = {
    "SNAP": "# Directed graph\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n11\t12\n12\t13\n",
    "KONECT": "% asym posweighted\n% 2 3 3\n11 12 4\n12 13 1\n",
    "times that are not used": "11 12 1700000001\n12 13 1700000002\n",
    "named times": "src,dst,timestamp\n11,12,1700000001\n12,13,1700000002\n",
    "relation last": "h\tt\tr\n11\t12\t0\n12\t13\t1\n",
    "ratings": "user_id,item_id,plays\n11,12,5\n12,13,1\n",
    "a sparse matrix": "row,col,value\n11,12,5\n12,13,1\n",
    "numbered names": "v1,v2,w\n11,12,5\n12,13,1\n",
    "labels": "node,label\n11,12\n12,13\n",
    "networkx": "11 12 {}\n12 13 {'color': 'red', 'weight': 2.0}\n",
    "networkx, commas": "11,12,{}\n12,13,{'color': 'red', 'weight': 2.0}\n",
    "savetxt": "1.100000000000000000e+01 1.200000000000000000e+01\n1.20e+01 1.30e+01\n",
}


@pytest.mark.parametrize("text", CLEAR.values(), ids=CLEAR)
def test_clear_columns_need_no_setting(site, text):
    assert walks_of(graph(site, text)) == EDGES


HEADINGS = {
    "{},{}": ["v,w", "v,neighbor", "key,value", "follower,followee\nint,int", "Edge list, v2"],
    "{},{},5": [
        "edge_src,edge_dst,weight",
        "src_label,dst_label,count",
        "label1,label2,weight",
        "user_id,item_id,category_id",
        "v,w,cost",
        "r,c,value",
        "i,j,x",
        "follower,followee,strength",
        "src,dst,plays\nint,int,int",
        "Amazon rating sample\nsrc,dst,weight",
    ],
    "{} {} 0.5": [
        "Weighted edge list",
        "Edge list of user to item clicks",
        "Edge weights",
        "User to item",
        "# user to item",
        "Source node Target node Weight",
    ],
}


@pytest.mark.parametrize(
    ("heading", "line"), [(heading, line) for line in HEADINGS for heading in HEADINGS[line]]
)
def test_a_title_or_a_header_that_agrees_with_the_columns_is_passed_over(site, heading, line):
    lines = [heading, *(line.format(*edge) for edge in EDGES), ""]
    assert walks_of(graph(site, "\n".join(lines))) == EDGES


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("11 12 {}\n12 13 {'weight': np.float64(2.5), 'w': 7}\n", None),
        ("11 12 {}\n12 13 {'weight': 2.5}\n", ["source", "target", "weight..."]),
        (
            "% sym\n11 12 1 1700000001\n12 13 2.5 1700000002\n",
            ["source", "target", "weight", "time"],
        ),
        ("11 12 1 so, and so\n12 13 2.5\n", ["source", "target", "weight", "note..."]),
        ("\t12\t11\t\n2026-01-31 10:00\t13\t12\t2.5\n", ["time", "target", "source", "weight"]),
        ("a,b,11,12,1\nc,d,12,13,2.5\n", ["f{1..2}", "source", "target", "weight"]),
    ],
)
def test_the_weight_comes_from_its_column(site, text, columns):
    graph(site, text, columns and {"columns": columns}, **WEIGHTED)
    assert (walks_of(site), weights(site)) == (EDGES, [1, 2.5])


def test_the_datasets_columns_hold_for_each_edge_type_and_in_every_chunk(site):
    edges = [(n, n + 1) for n in range(200_000)]
    text = "head,relation,tail\n" + "".join(f"{h},{h % 7},{t}\n" for h, t in edges)
    plain = graph(site, "".join(f"{h} {t}\n" for h, t in edges)).check()["fingerprint"]
    columns = {"columns": ["source", "relation", "target"]}
    for threads, keys in (1, {}), (5, {}), (2, {"pipe_command": "cat"}):
        top = {"threads": threads}
        assert graph(site, text, top=top, dataset=columns | keys).check()["fingerprint"] == plain
        assert "n2n.txt:1: 'relation'" in graph(site, text, top=top, dataset=keys).failure()


@pytest.mark.parametrize("marks", ["%", "%%"])
@pytest.mark.parametrize("symmetry", ["symmetric", "general"])
def test_matrix_market_is_refused_with_advice_that_spares_other_files(site, marks, symmetry):
    text = (
        f"{marks}MatrixMarket matrix coordinate pattern {symmetry}\n% made up\n\n3 3 2\n2 1\n3 2\n"
    )
    failure = graph(site, text, dataset={"max_bad_lines": 9}).failure()
    assert "give the dataset" in failure
    is_symmetric = '"symmetric": true' in failure
    assert is_symmetric == (symmetry == "symmetric")
    site.write("more.txt", "7 8\n")
    edge_type = {"files": ["n2n.txt", "more.txt"], "symmetric": is_symmetric}
    graph(site, text, edge_type, dataset={"pipe_command": advice(failure, "pipe_command")})
    edges = [(2, 1), (3, 2), (7, 8)]
    assert walks_of(site) == sorted(edges + [edge[::-1] for edge in edges if is_symmetric])


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("userA\titemB\nuserB\titemC\n", None, ":1: 'userA' is not an id"),
        ("user1\titem1\nuser2\titem1\n", None, ":1: 'user1' is not an id"),
        ("src dst\nann bob\n", None, ":2: 'ann' is not an id"),
        ("% no banner\n3 3 2\n2 1\n3 2\n", None, ":2: this looks like a matrix's line of sizes"),
        ("1 9007199254740992.0\n", None, "it was rounded"),
        ("1 2 1 1700000001\n", None, '"columns" can skip columns'),
        ("1 2 3 4\n", ["source", "x", "target"], 'has 4 cells, and "columns" names 3'),
        ("1 2 3\n", ["source", "x", "target", "y"], 'has 3 cells, and "columns" names 4'),
        ("1 2\n", ["src", "dst"], 'n2n.columns: needs "source" and "target"'),
        ("1 2\n", ["source", "target", "target"], 'has "target" twice'),
        ("1 2\n", ["source", "...", "target"], "only the last name"),
    ],
)
def test_what_is_no_edge_list_is_named(site, text, columns, message):
    assert message in graph(site, text, columns and {"columns": columns}).failure()


@pytest.mark.parametrize(
    "text",
    [
        "node1,node2\n",
        "follower,followee\n",
        "a1,a2\n\n# no rows\n",
        "Who follows\nfollower,followee\n",
        "follower,followee\nint,int\n",
    ],
)
def test_an_empty_part_may_have_a_header(site, text):
    site.write("empty.txt", text)
    assert walks_of(graph(site, "1,2\n", {"files": ["empty.txt", "n2n.txt"]})) == [(1, 2)]


def test_negative_ids_are_counted(site):
    facts = configure(site, {"n2n": "-1 2\n2 -3\n"}, nodes="n 2 b:-4,5\n").check()
    assert facts["wrapped_ids"] == {"ids": 2, "b": 1}
    assert [slot["wrapped"] for slot in facts["slots"]] == [2, 0, 1]
