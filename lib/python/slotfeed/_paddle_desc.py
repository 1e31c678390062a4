"""From Paddle's DataFeedDesc to a config."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .errors import InvalidError

FEEDS: dict[str, dict[str, Any]] = {
    "MultiSlotDataFeed": {"mode": "stream", "dialect": "paddle-queue"},
    "MultiSlotInMemoryDataFeed": {"dialect": "paddle-memory"},
    "SlotRecordInMemoryDataFeed": {"dialect": "paddle-slotrecord"},
    "PaddleBoxDataFeed": {"dialect": "paddle-memory", "prefix": ["logkey"]},
    "MultiSlotFileInstantDataFeed": {"mode": "stream", "format": "multislot-binary"},
}


def record_shape(shape: Sequence[int]) -> list[int]:
    """Paddle's shapes start with the batch's dimension, unless they are a plain width."""
    own = shape[1:] if len(shape) > 1 or min(shape, default=1) < 0 else shape or [1]
    return [extent if extent > 0 else -1 for extent in own]


def slot_of(slot: Any) -> dict[str, Any]:
    kind = {"u": "uint64", "f": "float"}.get(slot.type[:1])
    if not kind:
        raise InvalidError(f"slot {slot.name!r} has the type {slot.type!r}, not uint64 or float")
    shape = {"shape": record_shape(slot.shape)} if slot.is_dense else {}
    return {"name": slot.name, "type": kind} | shape | ({} if slot.is_used else {"used": False})


def config_of(text: str, name: str = "data") -> dict[str, Any]:
    """The config for a DataFeedDesc in protobuf's text format. It has no files yet."""
    from google.protobuf import text_format
    from paddle.base.proto.data_feed_pb2 import DataFeedDesc

    try:
        desc = text_format.Parse(text, DataFeedDesc())
    except text_format.ParseError as error:
        raise InvalidError(f"it is not a DataFeedDesc: {error}") from None
    if desc.name not in FEEDS:
        raise InvalidError(f"name is one of {', '.join(FEEDS)}, not {desc.name!r}")
    if desc.so_parser_name or desc.HasField("graph_config"):
        raise InvalidError(
            "so_parser_name and graph_config cannot be converted: see docs/paddle.md"
        )
    if not desc.multi_slot_desc.slots:
        raise InvalidError("multi_slot_desc has no slots")
    keys = {
        "pipe_command": desc.pipe_command != "cat" and desc.pipe_command,
        "batch_size": desc.batch_size,
        "input_type": desc.name == "MultiSlotInMemoryDataFeed" and desc.input_type,
        "uid_slot": desc.multi_slot_desc.uid_slot,
        "page_views": desc.name == "PaddleBoxDataFeed" and {"pv_batch_size": desc.pv_batch_size},
        "slots": [slot_of(slot) for slot in desc.multi_slot_desc.slots],
    }
    dataset = FEEDS[desc.name] | {key: value for key, value in keys.items() if value}
    return ({"threads": desc.thread_num} if desc.thread_num else {}) | {"datasets": {name: dataset}}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m slotfeed.paddle", description=__doc__)
    parser.add_argument("desc", type=Path, help="a DataFeedDesc in protobuf's text format")
    parser.add_argument("files", nargs="*", help="the dataset's files")
    parser.add_argument("--name", default="data", help="of the dataset")
    arguments = parser.parse_args()
    try:
        config = config_of(arguments.desc.read_text("utf-8-sig"), arguments.name)
    except UnicodeDecodeError:
        sys.exit(f"{arguments.desc}: save it as UTF-8")
    except (InvalidError, OSError) as error:
        sys.exit(f"{arguments.desc}: {error}")
    if arguments.files:
        config["datasets"][arguments.name]["files"] = arguments.files
    print(json.dumps(config, indent=2))
