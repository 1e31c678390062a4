"""CSV files, and the values that tests expect of them."""

import csv
import io

import pytest
import xxhash


def table(site, text, slots, top=None, **keys):
    return site.configure(text, top, format="csv", slots=slots, **keys)


def csv_of(rows):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def hashes(*words):
    return [xxhash.xxh3_64_intdigest(word.encode()) for word in words]


both_parsers = pytest.mark.parametrize(
    "top", [{}, {"portable_parser": True}], ids=["any", "portable"]
)
