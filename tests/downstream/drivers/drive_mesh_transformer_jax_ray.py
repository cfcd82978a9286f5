"""GPT-J's train.py on its own Haiku and Optax: a Ray actor trains, validates and saves."""

import json
import sys

import tensorflow as tf
from gptj.workspace import CONFIG, Workspace
from support import CHECKOUT, assert_learns

workspace = Workspace("ray", CHECKOUT, [sys.executable, "-m", "compat", "run"])
config = {**CONFIG, "seq": 32, "n_vocab": 64, "tpu_size": 8, "total_steps": 5}
config["val_set"] = {"first": "first.index"}
(workspace.folder / "ray.json").write_text(json.dumps(config))

tokens = tf.train.Int64List(value=[3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5] * 3)
features = tf.train.Features(feature={"text": tf.train.Feature(int64_list=tokens)})
with tf.io.TFRecordWriter(str(workspace.folder / "first.tfrecords")) as writer:
    for _ in range(4):
        writer.write(tf.train.Example(features=features).SerializeToString())
(workspace.folder / "data/first.index").write_text("first.tfrecords\n")

output = workspace.run("train.py", "--config", "ray.json", through="on_local_ray.py")
assert_learns(r"'train/loss': ([\w.]+)", output)
assert "training completed!" in output
assert len(list(workspace.bucket.glob("base/step_5/shard_*/0.npz"))) == config["cores_per_replica"]
