"""Olmax's main.py trains a tiny model on one sentence, with its own input pipeline."""

import itertools
import subprocess
import sys
from pathlib import Path

import tensorflow as tf
import yaml
from support import CHECKOUT, assert_learns

text = tf.train.BytesList(value=[b"The old work can still run on a new system. " * 100])
features = tf.train.Features(feature={"text": tf.train.Feature(bytes_list=text)})
with tf.io.TFRecordWriter("text.tfrecord") as writer:
    writer.write(tf.train.Example(features=features).SerializeToString())

sizes = {"batch": 4, "sequence": 16, "features_per_head": 8, "heads": 2, "depth": 1}
sizes |= {"intermediate_replicated": 16, "intermediate_parallel": 32, "depthwise_conv_kernel": 3}
readers = dict.fromkeys(["parallel_workers", "interleaved_datasets", "datasets_used_per_step"], 2)
training = {"device_steps": 2, "device_unroll": 1, "loss_top_snap": 1}
config = {
    "data": {"path": "text.tfrecord", **readers},
    "dims": {"sizes": sizes},
    "optimizer": {"warmup_end": 2, "learning_rate": 0.01},
    "training": {**training, "model_parallel": 2, "data_parallel": 2},
}
Path("tiny.yaml").write_text(yaml.safe_dump(config))

# Its loop has no end.
command = [sys.executable, "-u", "-m", "compat", "run", CHECKOUT / "main.py", "tiny.yaml"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
    lines = list(itertools.islice((line for line in process.stdout if "Loss" in line), 8))
    process.terminate()
assert_learns(r"\] Loss: +(\S+)", "".join(lines))
