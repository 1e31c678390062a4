"""Frames and files of Polars, pandas, DuckDB and Hugging Face."""

import datasets
import duckdb
import pandas as pd
import polars as pl
import xxhash
from arrow_files import dataset, serve
from harness import records_of

COUNT = 3000
COLUMNS = {
    "user": [None if n % 7 == 0 else n * 20_000_001 for n in range(COUNT)],
    "city": [None if n % 5 == 0 else f"a city with a long name {n % 900}" for n in range(COUNT)],
    "cart": [[n] * (n % 3) for n in range(COUNT)],
    "click": [n % 2 == 0 for n in range(COUNT)],
}
SLOTS = [{"name": "user"}, {"name": "city", "hash": "xxh3"}, {"name": "cart"}, {"name": "click"}]
EXPECTED = {
    "user": [[] if user is None else [user] for user in COLUMNS["user"]],
    "city": [[xxhash.xxh3_64_intdigest(city.encode())] if city else [] for city in COLUMNS["city"]],
    "cart": COLUMNS["cart"],
    "click": [[click] for click in COLUMNS["click"]],
}


def test_each_librarys_frames_and_files(site):
    daemon = serve(site, {name: dataset(name, SLOTS) for name in ("parquet", "arrow", "jsonl")})
    polars, pandas = pl.DataFrame(COLUMNS), pd.DataFrame(COLUMNS)  # The latter's users are floats.
    categorical = polars.with_columns(pl.col("city").cast(pl.Categorical))
    hugging_face = datasets.Dataset.from_dict({k: v[::-1] for k, v in COLUMNS.items()})
    frames = [
        polars,
        categorical,
        pl.concat(categorical.iter_slices(100), rechunk=False),
        polars.lazy(),
        pandas,
        pandas.astype({"city": "category", "user": "Int64"}),
        duckdb.sql("select * from polars"),
        hugging_face.select(reversed(range(COUNT))),
    ]
    for number, frame in enumerate(frames):
        assert records_of(daemon, daemon.load("parquet", frame)) == EXPECTED, number

    writers = [
        ("parquet", categorical.write_parquet),
        ("parquet", pandas.to_parquet),
        ("parquet", duckdb.sql("select * from polars").write_parquet),
        ("arrow", categorical.write_ipc),
        ("arrow", polars.write_ipc_stream),
        ("arrow", pandas.to_feather),
        ("jsonl", polars.write_ndjson),
        ("jsonl", lambda path: pandas.to_json(path, orient="records", lines=True)),
    ]
    for number, (name, write) in enumerate(writers):
        write(path := str(site.folder / f"file-{number}"))
        assert records_of(daemon, daemon.load(name, path)) == EXPECTED, number
