"""What is spelled out for users agrees with proto/reader_options.def.

The compiler checks that each line of the table has a member of its type in slotfeed.h and
control.proto. These tests check the rest.
"""

import inspect
import re
from typing import NamedTuple

import pytest
from harness import ROOT, numbered, run

import slotfeed


class Option(NamedTuple):
    type: str
    default: object
    wire: str
    flag: str | None
    help: str | None
    count: str | None = None


def literal(word):
    words = {"NULL": None, "false": False, "true": True}
    return words[word] if word in words else word[1:-1] if word[0] == '"' else int(word)


def read_table():
    text = (ROOT / "proto/reader_options.def").read_text()
    for macro, line in re.findall(r"(?ms)^(\w*OPTION)\((.*?)\)$", text):
        name, *words, _ = re.findall(r'"(?:\\.|[^"])*"|\w+', line)
        flag, help = map(literal, words[-2:])
        if macro == "LIST_OPTION":
            yield name, Option("LIST", (), "REPEATED", flag, help, count=words[0])
        else:
            yield name, Option(words[0], literal(words[1]), words[2], flag, help)


TABLE = dict(read_table())
# Python takes these as `source` and `records`, and through `set_epoch` and `load_state_dict`.
NOT_KEYWORDS = {
    "dataset",
    "pass",
    "start",
    "stop",
    "epoch",
    "position",
    "same_sides_as",
    "awaits_seek",
}
KEYWORDS = {name: option for name, option in TABLE.items() if name not in NOT_KEYWORDS}


def test_the_public_struct_has_no_member_that_the_table_lacks():
    header = re.sub(r"(?s)/\*.*?\*/", "", (ROOT / "lib/include/slotfeed.h").read_text())
    members = re.findall(r"(\w+)[,;]", re.search(r"{([^{]*)} sf_reader_options;", header)[1])
    counts = {option.count for option in TABLE.values() if option.count}
    assert set(members) == {"struct_size", *TABLE, *counts}


def test_the_open_message_has_the_tables_fields_and_labels():
    body = re.search(r"message Open {([^}]*)}", (ROOT / "proto/control.proto").read_text())[1]
    labels = {name: label.upper() for label, name in re.findall(r"(?m)^ +(\w+) \w+ (\w+) =", body)}
    sent = {name: option.wire for name, option in TABLE.items() if option.wire != "LOCAL"}
    # The client makes these from its device: a UUID, and how it can share memory.
    assert labels == sent | {"device": "OPTIONAL", "device_sharing": "OPTIONAL"}


def test_pythons_signature_has_the_tables_keywords_and_defaults():
    parameters = inspect.signature(slotfeed.Daemon.reader).parameters
    defaults = {name: each.default for name, each in parameters.items()}
    for name in ("self", "source", "records"):
        del defaults[name]
    found_later = dict.fromkeys(("batch_size", "rank", "world", "slots"))
    assert defaults == {name: option.default for name, option in KEYWORDS.items()} | found_later


def test_python_passes_every_keyword_on():
    class Opened(Exception):
        pass

    class Client:
        def open(self, **options):
            raise Opened(options)

        def close(self):
            pass

    def sample(number, name, option):
        return {"BOOL": True, "TEXT": name, "LIST": name}.get(option.type, number)

    given = {name: sample(i, name, each) for i, (name, each) in enumerate(KEYWORDS.items(), 1)}
    lists = {name: (name.encode(),) for name, each in KEYWORDS.items() if each.type == "LIST"}
    with slotfeed.Daemon(Client(), "") as daemon, pytest.raises(Opened) as opened:
        daemon.reader("d", records=(70, 80), **given)
    assert opened.value.args[0] == given | lists | {
        "awaits_seek": True,
        "dataset": "d",
        "pass": 0,
        "start": 70,
        "stop": 80,
    }


@pytest.mark.parametrize("command", ["dump", "bench"])
def test_a_command_that_reads_takes_every_flag(command):
    words = [command, "d"]
    for option in TABLE.values():
        if option.flag:
            words += [f"--{option.flag}", *(() if option.type == "BOOL" else ("1",))]
    refusal = run("bin/slotfeedctl", *words, status=2).stderr
    assert refusal.startswith("slotfeedctl: give one of --socket and --config\n")
    usage = run("bin/slotfeedctl", "--help").stdout
    for option in TABLE.values():
        assert not option.flag or f"--{option.flag} {option.help}".strip() in usage


@pytest.mark.parametrize("keywords", [{"tail": None}, {"phase": 1}, {"job": b"j"}])
def test_a_text_option_of_another_type_is_named(site, keywords):
    with pytest.raises(TypeError, match=f"{next(iter(keywords))} must be str"):
        site.serve(numbered(3)).reader("ctr", **keywords)
