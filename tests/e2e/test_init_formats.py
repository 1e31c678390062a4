"""init tells text formats apart, and names those that it cannot read."""

import bz2
import re

import pytest
from csv_files import hashes
from init_runs import init, init_files, refusal

TABLE = {"click": [[1], [0]], "uid": [[5], [6]]}

# A file, the keys that its dataset must have, and some of its columns.
FORMATS = {
    "times with colons": (
        "1,2021-03-04T05:06:07.250Z,70\n2,2021-03-04T05:06:08.000Z,71\n",
        {"format": "csv", "header": False},
        {"c1": [[1614834367250], [1614834368000]], "c2": [[70], [71]]},
    ),
    "clocks and URLs": (
        "4\t10:51:09\thttp://a.example/x\n5\t11:02:00\thttp://a.example/y\n",
        {"format": "csv", "header": False},
        {"c0": [[4], [5]]},
    ),
    "a last column of clocks": ("4 10:51:09\n5 11:02:00\n", {"format": "csv"}, {"c0": [[4], [5]]}),
    "double colons": ("3::40::5\n3::41::2\n", {"delimiter": "::"}, {"c1": [[40], [41]]}),
    "Latin-1 titles": (
        b"7::Na\xefve (2001)::War|Noir\n8::End, The (2002)::War\n9::Up (2003)::Noir|War\n",
        {"delimiter": "::", "header": False},
        {"c2": [hashes("War", "Noir"), hashes("War"), hashes("Noir", "War")]},
    ),
    "types in the header": (
        "u:token\tseen:token_seq\tstars:float\tat:float\n"
        "1\ta b\t4\t1700000001\n2\tc\t3\t1700000002\n",
        {"delimiter": "\t", "header": True},
        {
            "seen:token_seq": [hashes("a", "b"), hashes("c")],
            "stars:float": [[4.0], [3.0]],
            "at:float": [[1700000001], [1700000002]],
        },
    ),
    "semicolons within cells": ("7,a;b,3\n8,c;d,4\n", {"delimiter": ","}, {"c2": [[3], [4]]}),
    "commas within cells": ("7;0,5;3\n8;1,25;4\n", {"delimiter": ";"}, {"c1": [[0.5], [1.25]]}),
    "stray quotes": (
        'item_id\ttitle\tgenre\n1\t"Dawn\t3\n2\tNoon\t4\n3\tDisc 12"\t5\n',
        {"quoting": False},
        {"genre": [[3], [4], [5]]},
    ),
    "one stray quote": (
        'item_id\ttitle\n1\t"Dawn" again\n2\tNoon\n',
        {"quoting": False},
        {"item_id": [[1], [2]]},
    ),
    "numbers in the header": (
        "click,205,206,D1\n0,1,4,0.5\n1,2,5,0.25\n",
        {"header": True},
        {"click": [[0], [1]], "D1": [[0.5], [0.25]]},
    ),
    "pandas's numbers as names": (
        "0,1,2\n0.5,0.25,7\n1.5,2.5,8\n",
        {"header": True},
        {"1": [[0.25], [2.5]]},
    ),
    "a record like pandas's names": ("0,1,2\n1,5,7\n", {"header": False}, {"c1": [[1], [5]]}),
    "a first record of codes": ("u1,i7\nu2,i9\n", {"header": False}, {}),
    "a first record of words that recur": ("ann,red\nbob,red\n", {"header": False}, {}),
    "a first record with a dash": ("-,5\n0.5,6\n", {"header": False}, {"c1": [[5], [6]]}),
    "a header above words": ("user,colour\nann,red\nbob,blue\n", {"header": True}, {}),
    "titles": ("Clicks by day\nMade on,Monday,\n\nclick,uid,n\n1,5,2\n0,6,2\n", {}, TABLE),
    "a repeated header": ("click,uid\n1,5\nclick,uid\n0,6\n", {}, TABLE),
    "a NUL that pads a cell": ("click,uid,city\n1,5,Oslo\0\n0,6,Rome\n", {}, TABLE),
    "a first record with no number": ("a,b,c\nNA,,x\n1,5,y\n0,6,z\n", {}, {"b": [[], [5], [6]]}),
    "a header that starts like ORC": ("ORCID,click,uid\n7,1,5\n8,0,6\n", {}, TABLE),
    "one column": ("uid\n5\n6\n", {"header": True}, {"uid": [[5], [6]]}),
    "text that starts like zlib": ("x y\n5 1\n6 0\n", {"delimiter": " "}, {"x": [[5], [6]]}),
    "adjacency lists": (
        "0 21 22 23\n1 24 25\n2 21 26 27 28\n",
        {"header": False},
        {"c0": [[0], [1], [2]], "c1": [[21, 22, 23], [24, 25], [21, 26, 27, 28]]},
    ),
    "lists with commas": (
        "5,21,22\n6,24,25\n7,26\n8\n",
        {},
        {"c1": [[21, 22], [24, 25], [26], []]},
    ),
    "a table that could be MultiSlot": ("1\t5\t1\t7\n1\t6\t1\t8\n", {"format": "csv"}, {}),
    "unsorted libsvm": (
        "1 6:0.5 2:0.25\n0 1:1 9:0.5\n",
        {"format": "libsvm"},
        {"ids": [[6, 2], [1, 9]], "weights": [[0.5, 0.25], [1.0, 0.5]]},
    ),
    "unsorted flags": ("1 6:1 2:1\n0 9:1 3:1\n", {"format": "libsvm"}, {"ids": [[6, 2], [9, 3]]}),
    "libsvm with nan": (
        "1 2:0.5 4:nan 6:0.25\n0 2:1\n",
        {"format": "libsvm"},
        {"ids": [[2, 6], [2]], "weights": [[0.5, 0.25], [1.0]]},
    ),
    "weighted labels": (
        "1:1.5 4:1 8:0.5\n0:1.0 3:1 5:0.25\n",
        {"format": "libsvm"},
        {"label": [[1], [0]], "label_weight": [[1.5], [1.0]], "ids": [[4, 8], [3, 5]]},
    ),
    "some weighted labels": (
        "1 4:1 8:0.5\n0:2.5 3:1\n1 5:1\n",
        {"format": "libsvm"},
        {"label_weight": [[1.0], [2.5], [1.0]], "ids": [[4, 8], [3], [5]]},
    ),
    "several labels": ("3,7 4:0.5\n2 5:1\n", {"format": "libsvm"}, {"label": [[3, 7], [2]]}),
    "ranking": ("2 qid:9 1:3 2:4\n0 qid:9 1:5\n1\n", {}, {"qid": [[9], [9], []]}),
    "ids where weights would be": (
        "1 1:900000001 2:900000002\n0 1:900000003 2:900000004\n",
        {"format": "name:value"},
        {"2": [[900000002], [900000004]]},
    ),
    "pairs beside an id": (
        "u1\t11:0.5 12:0.25\nu2\t13:2\n",
        {"format": "csv"},
        {"c1": [[11, 12], [13]], "c1_values": [[0.5, 0.25], [2.0]]},
    ),
}


@pytest.mark.parametrize(("text", "keys", "columns"), FORMATS.values(), ids=FORMATS)
def test_the_format_is_found(site, text, keys, columns):
    found = init(site, text)
    assert {key: found.dataset.get(key) for key in keys} == keys
    assert repr({name: found.columns[name] for name in columns}) == repr(columns)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("ann,red\nbob,blue\n", "taken for a header, but may be a record"),
        ("0,1,2\n1,5,7\n", "taken for a record, but may be a header"),
        ("1 1:5 2:9\n0 1:4 2:8\n", "may be any of libsvm, name:value and value:name"),
    ],
)
def test_it_says_when_a_file_could_be_read_otherwise(site, text, doubt):
    assert re.search(f"^doubtful: .*{doubt}", init(site, text).report, re.M)


UNREADABLE = {
    "empty": ("\n", "no records"),
    "only a header": ("click,uid\n", "no records"),
    "prose": ("It was a dark night.\nThen the rain came, and went on.\nNo more.\n", "cannot tell"),
    "Vowpal Wabbit": ("1 |a x1 y2 |b z:0.5\n-1 |a x2 |b w\n", "Vowpal Wabbit.* pipe command"),
    "its tags": ("1 2.0 'first| x:1 y\n", "Vowpal Wabbit"),
    "a JSON array": ('[\n {"a": 1},\n {"a": 2}\n]\n', "one JSON document"),
    "Python's dictionaries": ("{'a': 1}\n{'a': 2}\n", "Python's dictionaries"),
    "Git LFS": ("version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS"),
    "a web page": ("<!DOCTYPE html>\n<p>404</p>\n", "HTML"),
    "a workbook": (b"PK\3\4\0\0", "workbook"),
    "binary": (b"\1\0\0\0\0\xff", "binary"),
    "a short row": ("click,uid,x\n1,5,2\n0,6\n1,7,2\n", "a:3: the row has 2 columns"),
    "broken libsvm": ("1 2:0.5\n0 3:0.5 x\n1 4:0.5 5:1\n", "a:2: 'x' is not index:value"),
    "broken MultiSlot": ("1 0 2 5 6\n1 1 3 7\n1 1 1 8\n", "a:2: "),
    "a rounded id": ("click,uid\n1,1.23457E+18\n0,5\n", "a:2: .* rounded"),
}


@pytest.mark.parametrize(("text", "message"), UNREADABLE.values(), ids=UNREADABLE)
def test_it_prints_no_config_for_what_it_cannot_read(site, text, message):
    assert re.search(message, refusal(site, site.write("a", text)))


NEED_A_COMMAND = {
    "carriage return": ("click,uid\r1,5\r0,6\r", TABLE),
    "UTF-16": ("click,uid\n1,5\n0,6\n".encode("utf-16"), TABLE),
    "bzip2": (bz2.compress(b"click,uid\n1,5\n0,6\n"), TABLE),
    "runs of spaces": ("click  uid\n    1    5\n    0    6\n", TABLE),
    "units or types": ("Clicks\nclick,uid\n-,int\n1,5\n0,6\n", TABLE),
    "commas between them": ("1,0,301:5,302:7,302:8\n2,1,301:6,302:7\n", {"302": [[7, 8], [7]]}),
    "Ali-CCP": (
        "1,0,k1,2,301\x025\x031.0\x01302\x027\x030.5\n2,1,k2,1,301\x026\x031.0\n",
        {"301": [[5], [6]], "302": [[7], []]},
    ),
}


@pytest.mark.parametrize("cause", NEED_A_COMMAND)
def test_the_pipe_command_that_it_advises_works(site, cause):
    text, columns = NEED_A_COMMAND[cause]
    message = refusal(site, site.write("a", text))
    assert cause in message
    command = re.search(r'(?:--pipe-command|"pipe_command":) "(.+?)"', message)[1]
    assert columns.items() <= init_files(site, "a", "--pipe-command", command).columns.items()
