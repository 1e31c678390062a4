"""Executor.train_from_dataset and infer_from_dataset, as loops over Executor.run."""

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from ._arguments import AnyPath
from ._paddle_dataset import DatasetBase
from .batch import Batch
from .errors import InvalidError


def _named(variables: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    """In Paddle 3's default IR, most values have no name."""
    if isinstance(variables, Mapping):
        return dict(variables)
    named = {}
    for place, variable in enumerate(variables):
        try:
            named[variable if isinstance(variable, str) else variable.name] = variable
        except ValueError:
            named[f"value_{place}"] = variable
    return named


def _by_record(name: str, tensor: Any, size: int) -> list[Any]:
    values = np.array(tensor)
    bounds = tensor.lod()[0] if tensor.lod() else range(len(np.atleast_1d(values)) + 1)
    if len(bounds) != size + 1:
        raise InvalidError(f"the dump field {name!r} has no row for each record")
    return [values[start:stop].ravel() for start, stop in itertools.pairwise(bounds)]


def _dump(out: IO[str], batch: Batch, fields: dict[str, Any]) -> None:
    """As Paddle does: ins_id, content, and then name:count:value:value... for each field."""
    key = next((name for name in ("logkey", "ins_id") if name in batch), None)
    if key is None:
        raise InvalidError("dumping fields needs parse_ins_id or parse_logkey")
    contents = batch["content"].strings() if "content" in batch else [""] * batch.size
    cells = [
        [
            ":".join([name, str(len(row)), *map(str, row)])
            for row in _by_record(name, tensor, batch.size)
        ]
        for name, tensor in fields.items()
    ]
    for line in zip(batch[key].strings(), contents, *cells, strict=True):
        print(*line, sep="\t", file=out)


def train_from_dataset(
    executor: Any,
    program: Any = None,
    dataset: DatasetBase | None = None,
    scope: Any = None,
    thread: int = 0,
    debug: bool = False,
    fetch_list: Sequence[Any] | None = None,
    fetch_info: Sequence[str] | None = None,
    print_period: int = 100,
    fetch_handler: Any = None,
    *,
    dump_fields: Sequence[Any] | Mapping[str, Any] = (),
    dump_fields_path: AnyPath | None = None,
) -> list[list[Any]]:
    """Runs the program on each batch of one epoch, and returns what each step fetched.

    `dump_fields` go to part-00000 in the folder `dump_fields_path`, a line for each record.
    `thread` and `debug` are accepted and unused: steps run one at a time.
    """
    if dataset is None or bool(dump_fields) != bool(dump_fields_path):
        raise InvalidError("give a dataset, and dump_fields only together with dump_fields_path")
    watched, dumped, steps = list(fetch_list or ()), _named(dump_fields), []
    labels = fetch_info or [label for each in watched for label in _named([each])]
    handled, handled_at = fetch_handler.var_dict if fetch_handler else {}, time.monotonic()
    with contextlib.ExitStack() as stack:
        if dump_fields_path:
            folder = Path(os.fsdecode(dump_fields_path))
            folder.mkdir(parents=True, exist_ok=True)
            out = stack.enter_context(
                (folder / "part-00000").open("w", encoding="utf-8", errors="surrogateescape")
            )
        for step, batch in enumerate(stack.enter_context(dataset.reader()), 1):
            feed = dataset.feed_of(batch)
            fed = {
                name: feed[each]
                for name, each in dumped.items()
                if isinstance(each, str) and each in feed
            }
            computed = {name: each for name, each in dumped.items() if name not in fed}
            wanted = [*watched, *handled.values(), *computed.values()]
            fetched = iter(executor.run(program, feed, wanted, scope=scope, return_numpy=False))
            steps.append([np.array(next(fetched)) for _ in watched])
            if watched and print_period > 0 and step % print_period == 0:
                print(*map("{}: {}".format, labels, steps[-1]), sep=", ")
            values = {name: np.array(next(fetched)) for name in handled}
            if handled and time.monotonic() - handled_at >= fetch_handler.period_secs:
                handled_at = time.monotonic()
                fetch_handler.handler(values)
            if dumped:
                _dump(
                    out,
                    batch,
                    {name: fed[name] if name in fed else next(fetched) for name in dumped},
                )
    return steps


def _dispatching(theirs: Any, ours: Any) -> Any:
    @functools.wraps(theirs)
    def method(
        executor: Any, program: Any = None, dataset: Any = None, *more: Any, **options: Any
    ) -> Any:
        run = ours if isinstance(dataset, DatasetBase) else theirs
        return run(executor, program, dataset, *more, **options)

    return method


@functools.cache
def extend_executor() -> None:
    """Paddle's own two methods hand a dataset to C++. They go on doing so with Paddle's own."""
    from paddle.static import Executor

    for ours in train_from_dataset, infer_from_dataset:
        setattr(Executor, ours.__name__, _dispatching(getattr(Executor, ours.__name__), ours))


def infer_from_dataset(
    executor: Any, program: Any = None, *arguments: Any, **options: Any
) -> list[list[Any]]:
    """The same, and no parameter changes."""
    import paddle

    program = getattr(program, "_program", program) or paddle.static.default_main_program()
    if not isinstance(program, paddle.pir.Program):
        program = program.clone(for_test=True)
    elif any(op.name().endswith("_grad") for op in program.global_block().ops):
        raise InvalidError("this program trains: infer with one that has no optimizer")
    return train_from_dataset(executor, program, *arguments, **options)
