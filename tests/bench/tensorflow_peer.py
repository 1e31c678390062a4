"""TensorFlow's turn, in a Python of its own.

python -m bench.tensorflow_peer write TEXT_FILE TFRECORD_FILE
python -m bench.tensorflow_peer THREADS TFRECORD_FILE...
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from .peers import Figures, again_and_again
from .workloads import MODULUS, WORKLOADS, checksum

CRITEO = WORKLOADS["criteo"]
NAMES = [slot["name"] for slot in CRITEO.slots if slot["type"] == "uint64"]


def write(text: Path, path: Path) -> None:
    partial = path.with_suffix(".partial")
    with text.open() as lines, tf.io.TFRecordWriter(str(partial)) as writer:
        for words in map(str.split, lines):
            example = tf.train.Example()
            features = example.features.feature
            features["dense"].float_list.value.extend(np.float32(each) for each in words[3:16])
            for name, word in zip(NAMES, [words[1], *words[17::2]], strict=True):
                features[name].int64_list.value.append(int(word))
            writer.write(example.SerializeToString())
    partial.rename(path)


def read(threads: int, files: list[str]) -> Figures:
    """Its fastest form: batch first, and every feature of a fixed length."""
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    spec = {name: tf.io.FixedLenFeature([1], tf.int64) for name in NAMES}
    spec["dense"] = tf.io.FixedLenFeature([13], tf.float32)
    options = tf.data.Options()
    options.threading.private_threadpool_size = threads
    batches = (
        tf.data.TFRecordDataset(files, buffer_size=8 << 20)
        .batch(CRITEO.batch_size)
        .map(lambda records: tf.io.parse_example(records, spec), num_parallel_calls=threads)
        .prefetch(2)
        .with_options(options)
    )
    total = sum(checksum(each.numpy()) for batch in batches for each in batch.values())
    seconds, _ = again_and_again(lambda: sum(1 for _ in batches))
    return {"seconds": seconds, "checksum": total % MODULUS}


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        print(json.dumps(read(int(sys.argv[1]), sys.argv[2:])))
