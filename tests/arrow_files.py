"""Arrow tables, written in each format that a decoder reads."""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc


def write_ipc(open_writer, **options):
    def write(table, path, rows):
        table = table.unify_dictionaries()
        with open_writer(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, rows)

    return write


def write_lines(table, path, rows):
    """A null is left out of every other line."""
    lines = [
        json.dumps({k: v for k, v in row.items() if v is not None or n % 2}) + "\n"
        for n, row in enumerate(table.to_pylist())
    ]
    path.write_text("".join(lines))


# By the file's suffix: its format, and what writes a table in groups of so many rows.
WRITERS = {
    "parquet": ("parquet", pq.write_table),
    "arrow": ("arrow", write_ipc(pa.ipc.new_file)),
    "feather": ("arrow", write_ipc(pa.ipc.new_file, compression="lz4")),
    "arrows": ("arrow", write_ipc(pa.ipc.new_stream)),
    "orc": ("orc", lambda table, path, rows: orc.write_table(table, path, batch_size=rows)),
    "jsonl": ("jsonl", write_lines),
}


def write(site, name, table, rows=1000):
    path = site.write(name, "")
    WRITERS[path.suffix[1:]][1](pa.table(table), path, rows)
    return path


def dataset(format, slots, **keys):
    return {"format": format, "python": sys.executable, "slots": slots, **keys}


def serve(site, datasets, **top):
    """One daemon for all, since starting its decoder takes most of a test's time."""
    return site.configure(top={"datasets": datasets, **top}).start()
