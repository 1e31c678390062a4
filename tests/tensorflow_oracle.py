"""Makes tests/fixtures/tfrecord: files that TensorFlow writes, and what it reads from them.

python tests/tensorflow_oracle.py FOLDER        with a Python that has TensorFlow
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

BUCKETS = 1_000_003
TYPES = {"ids": tf.int64, "dense": tf.float32, "words": tf.string}


def features(rng: random.Random, least: int) -> dict[str, Any]:
    def count() -> int:
        return rng.randint(least, 3)

    # FarmHash has other code for up to 16, 32, 64 and more bytes.
    words = [rng.randbytes(rng.choice([1, 3, 7, 16, 17, 33, 65, 130])) for _ in range(count())]
    ids = [rng.randrange(-(2**63), 2**63) >> rng.randrange(64) for _ in range(count())]
    dense = [rng.uniform(-1, 1) * 10 ** rng.randint(-9, 9) for _ in range(count())]
    return {
        "ids": tf.train.Feature(int64_list={"value": ids}),
        "dense": tf.train.Feature(float_list={"value": dense}),
        "words": tf.train.Feature(bytes_list={"value": [b" " + each for each in words]}),
    }


def sequence_example(rng: random.Random) -> Any:
    steps = [features(rng, 1) for _ in range(rng.randint(0, 3))]
    lists = {name: {"feature": [step[name] for step in steps]} for name in ("dense", "words")}
    return tf.train.SequenceExample(
        context={"feature": {"ids": features(rng, 0)["ids"]}}, feature_lists={"feature_list": lists}
    )


def tensors(parsed: dict[str, Any]) -> dict[str, list[Any]]:
    ids, dense, words = (parsed[name].values for name in TYPES)
    return {
        "ids": [each % 2**64 for each in ids.numpy().tolist()],
        "dense": dense.numpy().tolist(),
        "words": tf.strings.to_hash_bucket_fast(words, BUCKETS).numpy().tolist(),
        "hashed": tf.strings.to_hash_bucket_fast(tf.as_string(ids), BUCKETS).numpy().tolist(),
    }


def write(path: Path, payloads: list[bytes], compression: str = "") -> None:
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for each in payloads:
            writer.write(each)


def main(folder: Path) -> None:
    rng = random.Random(1)
    spec = {name: tf.io.VarLenFeature(dtype) for name, dtype in TYPES.items()}
    examples = [
        tf.train.Example(features={"feature": features(rng, 0)}).SerializeToString()
        for _ in range(40)
    ]
    sequences = [sequence_example(rng).SerializeToString() for _ in range(20)]
    for name, compression in (("plain", ""), ("gzip", "GZIP"), ("zlib", "ZLIB")):
        write(folder / f"examples-{name}", examples, compression)
    write(folder / "sequences", sequences)

    context = {"ids": spec["ids"]}
    lists = {name: spec[name] for name in ("dense", "words")}
    parts = [tf.io.parse_single_sequence_example(each, context, lists) for each in sequences]
    expected = {
        "tensorflow": tf.__version__,
        "examples": [tensors(tf.io.parse_single_example(each, spec)) for each in examples],
        "sequences": [tensors(first | second) for first, second in parts],
    }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
