"""What a MultiSlot line may be, and what is said of one that is not."""

import json

import pytest
from harness import GOOD, SLOTS, numbered

CLEAN = numbered(5)


def test_dump_prints_the_documented_form(site):
    site.configure("1 req-007 " + GOOD + "1 é 1 1 0 1 -1 2 0.1 -0\n", prefix=["ins_id"])
    assert site.ctl("dump", "ctr").stdout == (
        '{"size": 2, "columns": {"ins_id": {"values": ["req-007", "é"]}, '
        '"label": {"values": ["0", "1"], "shape": [2, 1]}, '
        '"a": {"values": ["11", "12"], "offsets": [0, 2, 2]}, '
        '"b": {"values": ["21", "18446744073709551615"], "offsets": [0, 1, 2]}, '
        '"d": {"values": [0.5, 0.25, 0.10000000149011612, -0.0], "shape": [2, 2]}}}\n'
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   ").replace("\n", " \n\t"),
        "\n\n" + CLEAN.replace("\n", "\n \r\n"),
        "\ufeff" + CLEAN.replace("\n", "\n\ufeff", 1),
        CLEAN.rstrip(),
    ],
    ids=["crlf", "tabs", "spaces", "blank lines", "byte order marks", "no final newline"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(site, text):
    assert site.configure(text).dump() == site.configure(CLEAN).dump()


def test_ids_keep_all_64_bits_and_zeros_stay(site):
    site.configure("1 0 5 9223372036854775808 -9223372036854775808 5 0 7 1 21 2 0 0\n")
    assert site.dump()[0]["columns"]["a"]["values"] == [str(2**63), str(2**63), "5", "0", "7"]


def test_unused_slots_are_skipped(site):
    site.configure("2 7 junk 1 9 0\n", slots=[{"name": n, "used": n == "b"} for n in "abc"])
    assert site.dump()[0]["columns"] == {"b": {"values": ["9"], "offsets": [0, 1]}}


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 0 1 18446744073709551616 1 21 2 0.5 0.25", "'a': '18446744073709551616' does not fit"),
        ("1 0 1 -9223372036854775809 1 21 2 0.5 0.25", "'a': '-9223372036854775809' does not fit"),
        ("1 0 2 11 12 1 21", "'d': the line ends after 3 of 4 slots"),
        ("1 0 2 11 12 1 21 2 0.5", "'d': the count is '2', but the line ends after 1"),
        ("1 0 2 11 12 1 21 2 0.5 0.25 7", "'d': '7' is left over"),
        ("1 0 2 11 12 1 21 3 0.5 0.25 1", "'d': the count is '3', but its shape holds 2"),
        ("1 0 2 11 cat 1 21 2 0.5 0.25", "'a': 'cat' is not an id"),
        ("1 0 2 11 1.0 1 21 2 0.5 0.25", "'a': '1.0' is not an id"),
        ("1 0 -1 1 21 2 0.5 0.25", "'a': '-1' is not a count"),
        ("1 0 4000000000 1", "'a': the count is '4000000000', but the line ends after 1"),
        ("1 0 2 11 12 1 21 2 nan 1", "'d': 'nan' is not a finite float32"),
        ("1 0 2 11 12 1 21 2 1 1e39", "'d': '1e39' is not a finite float32"),
        ("1 0 2 11 12 1 21 2 0,5 0,25", "'d': '0,5' is not a number; separate values with spaces"),
        ("1 req-007 " + GOOD, "'label': 'req-007' is not an id (a whole decimal number); if lines"),
        ("1 0 2 \x1b[2J 12 1 21 2 0.5 0.25", r"'a': '\x1b[2J' is not an id"),
    ],
)
def test_a_bad_line_names_file_line_slot_and_token(site, line, message, portable):
    site.configure(GOOD + "\n" + line + "\n" + GOOD, top={"portable_parser": portable})
    assert f"{site.folder}/part-0:3: slot {message}" in site.failure()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-16"),
        (CLEAN.replace("\n", "\r"), "carriage return"),
        (CLEAN.replace(" ", "\xa0"), "no-break space"),
        ("click:1 1:7 2:9\n", "name:value"),
        ("label a b d\n" + CLEAN, "no header"),
        ("\n \n", "no records"),
        ("", "no records"),
    ],
)
def test_an_unreadable_file_gets_its_cause_named(site, content, cause):
    assert cause in site.configure(content).failure()


def test_a_prefix_with_nothing_after_it_is_a_short_line(site):
    assert "ends after 1 of 5 slots" in site.configure("1 req-007", prefix=["ins_id"]).failure()


def test_non_finite_floats_can_be_allowed(site):
    site.configure("1 0 0 0 2 nan -1e39\n", slots=[*SLOTS[:3], SLOTS[3] | {"non_finite": True}])
    assert site.dump()[0]["columns"]["d"]["values"] == ["nan", "-inf"]


def test_bad_lines_are_skipped_and_counted_up_to_the_limit(site):
    text = GOOD + "bad\n\n" + GOOD + "worse\n"
    done = site.configure(text, max_bad_lines=2).ctl("dump", "ctr")
    assert json.loads(done.stdout)["size"] == 2
    assert "skipped 2 bad lines" in done.stderr
    message = site.configure(text, max_bad_lines=1).failure()
    assert "more than max_bad_lines (1)" in message
    assert "part-0:2:" in message


@pytest.mark.parametrize("threads", [1, 8])
def test_the_first_bad_line_is_reported_whatever_the_threads(site, threads):
    site.write("data/0", GOOD * 150_000 + "first\n" + GOOD * 50_000 + "second\n")
    site.write("data/1", "third\n")
    site.configure(files=["data"], top={"threads": threads})
    assert "data/0:150001: slot 'label': 'first'" in site.failure()


@pytest.mark.parametrize("command", ["", "cat"])
def test_a_line_may_span_many_chunks_but_not_pass_the_limit(site, command):
    count = 1_500_000
    daemon = site.serve(GOOD + f"1 0 {count}{' 7' * count} 0 2 0 0\n" + GOOD, pipe_command=command)
    (batch,) = daemon.reader("ctr")
    assert batch["a"].lengths.tolist() == [2, count, 2]
    site.write("long", b"7 " * (34 << 20))
    assert "longer than 64 MiB" in site.ctl("load", "ctr", site.folder / "long", status=1).stderr
