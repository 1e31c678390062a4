"""Takes the measurements."""

from collections.abc import Iterator, Sequence
from functools import partial

from . import ours
from .contest import contest, drain, load_rate, memcpy, peer
from .disk import disk
from .events import features
from .exchange import exchange, exchange_memory
from .formats import RAW, cached, named, raw, raw_by_paddle, tfrecord
from .graphs import graphs
from .opening import first_batch
from .report import Row
from .rows import keys, rows
from .sequences import sequences
from .service import service
from .serving import serving
from .tables import frames, jsonl, many_files, parquet, parquet_epoch
from .torch_batches import torch_batches
from .workloads import WORKLOADS, Workload, made_by, raw_criteo

CRITEO = WORKLOADS["criteo"]
LOAD_TARGETS = {"criteo": 20, "wide": 10, "mlperf": 12}


def against_peers(workload: Workload, threads: int, megabytes: int, rounds: int) -> Iterator[Row]:
    files, whole = workload.halves(megabytes), [workload.whole(megabytes)]
    tables = ("pyarrow", "polars") if workload is CRITEO else ()
    found = contest(
        rounds,
        memory=partial(peer, "memory", workload, threads, files),
        us=partial(ours.everything, workload, threads, files),
        slotrecord=partial(peer, "slotrecord", workload, threads, files),
        memcpy=memcpy,
        **{name: partial(peer, name, workload, threads, whole) for name in tables},
    )
    us, case = found["us"], f"{workload.name}, {threads} thread{'s' * (threads > 1)}"

    def best(key: str, names: Sequence[str] = ("memory", "slotrecord")) -> float:
        return float(min(found[name][key] for name in names))

    def race(what: str, amount: float, unit: str, key: str, theirs: float, target: float) -> Row:
        return Row(what, case, amount / us[key], amount / theirs, unit, target)

    load_target, thousands = LOAD_TARGETS[workload.name], us["records"] / 1e3
    for what, key, share in (("load", "load", 1), ("first load", "first_load", 0.7)):
        yield race(f"{what} / Paddle", megabytes, "MB/s", key, best("load"), load_target * share)
        if tables:
            theirs = best("load", tables)
            yield race(
                f"{what} / pyarrow or Polars",
                megabytes,
                "MB/s",
                key,
                theirs,
                6 if share == 1 else 3,
            )
    yield race(
        "batches / Paddle",
        thousands,
        "k records/s",
        "serve",
        best("serve"),
        15 if workload.name == "wide" else 10,
    )
    if tables:
        take = found["pyarrow"]["serve"]
        yield race("batches / Arrow take", thousands, "k records/s", "serve", take, 5)
    each = us["bytes_out"] / us["serve"] / threads / 1e6
    yield Row("bytes out a thread / memcpy", case, each, found["memcpy"]["rate"] / 1e6, "MB/s", 0.2)
    if tables:
        yield Row(
            "memory / Paddle", case, us["memory"] / 1e6, best("memory") / 1e6, "MB", most=1 / 3
        )
    if workload.name == "wide":
        yield Row("memory / its ids", case, us["memory"] / 1e6, us["payload"] / 1e6, "MB", most=1.1)


def sources(megabytes: int, rounds: int) -> Iterator[Row]:
    """A pipe's command gets one core and the parser the other; an archive gets both."""
    plain = CRITEO.whole(megabytes)
    gzip = made_by(["gzip", "-c", str(plain)], plain.with_suffix(".gz"))
    zstd = made_by(["zstd", "-qc", str(plain)], plain.with_suffix(".zst"))
    for name, file, threads, command in (
        ("a pipe from cat", plain, 1, "cat"),
        ("gzip", gzip, 2, ""),
        ("zstd", zstd, 2, ""),
    ):
        found = contest(
            2 * rounds + 1,
            us=partial(load_rate, megabytes, CRITEO, threads, file, pipe_command=command),
            alone=partial(drain, file, *command.split()),
            plain=partial(load_rate, megabytes, CRITEO, threads, plain),
        )
        lower = min(("alone", "plain"), key=lambda key: found[key]["rate"])
        case = f"criteo through {name}, {threads} thread{'s' * (threads > 1)} ({lower} is lower)"
        rates = found["us"]["rate"] / 1e6, found[lower]["rate"] / 1e6
        yield Row("load / source alone, or plain file", case, *rates, "MB/s", 0.8)


def one_file(megabytes: int, rounds: int) -> Iterator[Row]:
    """Formats in which a thread cannot simply start in the middle."""
    plain, table = CRITEO.whole(megabytes), RAW.whole(megabytes)
    frames = made_by(["pzstd", "-qc", str(plain)], plain.with_suffix(".frames.zst"))
    quoted = made_by(["sed", r's/[^\t]*/"&"/g', str(table)], table.with_suffix(".quoted"))
    for case, file, options in (
        ("criteo, one zstd file of many frames", frames, {}),
        ("raw Criteo, one TSV file", table, raw_criteo()),
        ("the same with every cell quoted", quoted, raw_criteo()),
    ):
        load = partial(load_rate, megabytes, CRITEO, file=file, **options)
        found = contest(2 * rounds + 1, two=partial(load, 2), one=partial(load, 1))
        two, one = (figures["rate"] / 1e6 for figures in found.values())
        yield Row("two threads / one", case, two, one, "MB/s", 1.8)


def scaling(megabytes: int, rounds: int) -> Iterator[Row]:
    for workload in WORKLOADS.values():
        file = workload.whole(megabytes)
        found = contest(
            2 * rounds + 1,
            one=partial(load_rate, megabytes, workload, 1, file),
            two=partial(load_rate, megabytes, workload, 2, file),
            read=partial(drain, file),
        )
        one, two, read = (figures["rate"] / 1e6 for figures in found.values())
        yield Row("two threads / one", f"{workload.name}, one file", two, one, "MB/s", 1.8)
        yield Row("load / read", f"{workload.name}, 1 thread", one, read, "MB/s")

    file = CRITEO.whole(megabytes)
    small, large = contest(
        rounds,
        small=lambda: ours.everything(CRITEO, 2, [file]) | {"checksum": None},
        large=lambda: ours.everything(CRITEO, 2, [file] * 10) | {"checksum": None},
    ).values()
    for case, key, scale, unit, most in (
        ("load time", "load", 1e3, "ms", 11),
        ("memory", "memory", 1e-6, "MB", 11),
        ("first shuffled batch", "first_batch", 1e6, "µs", 1),
    ):
        what = "ten times the criteo records"
        yield Row(what, case, large[key] * scale, small[key] * scale, unit, most=most)


def overheads(megabytes: int, rounds: int) -> Iterator[Row]:
    many, few = contest(
        rounds, many=partial(ours.ready_batches, 300), few=partial(ours.ready_batches, 30)
    ).values()
    costs = many["next"] * 1e9, few["next"] * 1e9
    yield Row("next ready batch in Python", "300 slots / 30", *costs, "ns", most=1, tolerance=0.15)
    yield Row("wake-ups of the daemon", "for half a ring", many["wakeups"], 1, "", most=1)
    yield Row("idle daemon, full rings", "context switches in 1 s", many["idle"], 1, "", most=0)


def steps(megabytes: int, rounds: int) -> Iterator[Row]:
    """Paddle merges and groups on one thread."""
    for name, what, options in (
        ("halves", "merging", {"prefix": ["ins_id"], "merge_by_ins_id": True}),
        ("views", "page views", {"prefix": ["logkey"], "page_views": True}),
    ):
        keyed = Workload(name, CRITEO.slots, 4096)
        small, large = (keyed.file(megabytes * 2 // 5 * times, 1) for times in (1, 10))
        found = contest(
            rounds,
            paddle=partial(peer, name, CRITEO, 1, [small]),
            us=partial(ours.step, CRITEO, small, **options),
        )
        theirs, us = (figures["step"] for figures in found.values())
        thousands = found["us"]["records"] / 1e3
        yield Row(
            f"{what} / Paddle", "1 thread", thousands / us, thousands / theirs, "k records/s", 5
        )
        more = contest(rounds, us=partial(ours.step, CRITEO, large, **options))["us"]["step"]
        yield Row(f"{what}, ten times the records", "time", more * 1e3, us * 1e3, "ms", most=11)


def binary(megabytes: int, rounds: int) -> Iterator[Row]:
    for workload in WORKLOADS.values():
        file = workload.binary(megabytes)
        load = partial(
            load_rate, file.stat().st_size / 1e6, workload, file=file, format="multislot-binary"
        )
        found = contest(
            rounds, one=partial(load, 1), two=partial(load, 2), read=partial(drain, file)
        )
        one, two, read = (figures["rate"] / 1e6 for figures in found.values())
        for rate, threads in ((one, "1 thread"), (two, "2 threads")):
            yield Row("binary load / read", f"{workload.name}, {threads}", rate, read, "MB/s", 0.25)


def peers(megabytes: int, rounds: int) -> Iterator[Row]:
    for workload in WORKLOADS.values():
        for threads in (1, 2):
            yield from against_peers(workload, threads, megabytes, rounds)


PARTS = {
    part.__name__: part
    for part in (
        peers,
        sources,
        one_file,
        scaling,
        overheads,
        service,
        steps,
        torch_batches,
        binary,
        raw,
        raw_by_paddle,
        named,
        parquet,
        parquet_epoch,
        first_batch,
        many_files,
        frames,
        jsonl,
        tfrecord,
        features,
        sequences,
        serving,
        cached,
        disk,
        keys,
        rows,
        graphs,
        exchange,
        exchange_memory,
    )
}
# What fits in ten minutes.
DEFAULT_PARTS = ["peers", "one_file", "torch_batches", "raw", "cached", "keys", "exchange"]
