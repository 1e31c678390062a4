"""Files that cannot be what their dataset expects."""

import json

import pytest

TEXTS = {"csv": "ids\n15\n", "libsvm": "-1 15:1\n", "name:value": "ids:15\n", "multislot": "1 15\n"}
KEYS = {"slots": [{"name": "ids"}], "max_bad_lines": 9}


@pytest.mark.parametrize(
    ("format_name", "encoding"),
    [(name, "UTF-16") for name in TEXTS]
    + [("libsvm", each) for each in ("UTF-16LE", "UTF-16BE", "UTF-32")],
)
def test_wide_text_is_named_with_the_command_that_reads_it(site, format_name, encoding):
    content = TEXTS[format_name].encode(encoding)
    failure = site.configure(content, format=format_name, **KEYS).failure()
    assert f"the file is {encoding}:" in failure
    command = json.loads(failure.partition('"pipe_command": ')[2])
    site.configure(content, format=format_name, pipe_command=command, **KEYS)
    assert site.columns() == {"ids": [[15]]}


@pytest.mark.parametrize("format_name", [*TEXTS, "tfrecord", "multislot-binary"])
def test_a_git_lfs_pointer_is_named(site, format_name):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'1f' * 32}\nsize 99\n"
    assert "is a Git LFS pointer" in site.configure(pointer, format=format_name, **KEYS).failure()
