"""How each repository's own training command is run at a small size. None of them is patched."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DRIVERS = Path(__file__).resolve().parents[1] / "drivers"
sys.path.append(str(DRIVERS))
from gptj import bucket  # noqa: E402

RECORDS = """
import numpy as np, tensorflow as tf
with tf.io.TFRecordWriter("text.tfrecords") as writer:
    for start in range(64):
        tokens = tf.train.Int64List(value=(start + 7 * np.arange(65)) % 256)
        features = tf.train.Features(feature={"text": tf.train.Feature(int64_list=tokens)})
        writer.write(tf.train.Example(features=features).SerializeToString())
"""


@dataclass
class Repository:
    release: str
    #: From the checkout, a working folder and a size to a command and its variables.
    prepare: Callable
    #: See measure.py.
    step: str
    ported_at: dict
    trained_at: list[dict]
    #: Of the losses, relative to the first.
    tolerance: float
    runs_in_checkout: bool = True
    #: Whether the second run of `port` resumes from what the first left outside its folder.
    resumes: bool = False


def mesh_transformer_jax(checkout, folder, size):
    """Its bucket is a mock, in a folder that each run starts empty."""
    config = json.loads((DRIVERS / "gptj/tiny.json").read_text())
    config |= {"seq": 64, "n_vocab": 256, "val_set": {"first": "first.index"}, **size}
    (folder / "config.json").write_text(json.dumps(config))
    subprocess.run([sys.executable, "-c", RECORDS], cwd=folder, check=True, capture_output=True)
    (folder / "data").mkdir()
    (folder / "data/first.index").write_text(f"{folder / 'text.tfrecords'}\n")
    server = bucket.Server(folder / "buckets")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    command = [checkout / "device_train.py", "--config", "config.json"]
    return command, {"STORAGE_EMULATOR_HOST": server.url}


def jaxformer(checkout, folder, size):
    config = json.loads((checkout / "config/debug_cpu.json").read_text())
    config |= {"debug_emulate_tpu_on_cpu": False, "model_seq_len": 32, "opt_warmup_steps": 2}
    config |= {"opt_gradient_accumulation_steps": 2, "opt_lr_max": 0.01, **size}
    (folder / "config.json").write_text(json.dumps(config))
    return ["-m", "jaxformer.train", "--config", folder / "config.json"], {}


def jraph(checkout, folder, size):
    data = checkout / "jraph/ogb_examples/test_data"
    options = {"data_path": data, "master_csv_path": data / "master.csv"}
    options |= {"split_path": data / "train.csv.gz", **size}
    devices = f"--xla_force_host_platform_device_count={options.pop('devices')}"
    flags = [f"--{name}={value}" for name, value in options.items()]
    return ["-m", "jraph.ogb_examples.train_pmap", *flags], {"XLA_FLAGS": devices}


LARGER_GPTJ = {"layers": 3, "d_model": 128, "cores_per_replica": 4, "total_steps": 40}
LARGER_GPTJ |= {"val_every": 100, "ckpt_every": 100}
REPOSITORIES = {
    "mesh-transformer-jax": Repository(
        "0.2.12",
        mesh_transformer_jax,
        "mesh_transformer.transformer_shard:CausalTransformer.train:0",
        ported_at={"total_steps": 2},
        trained_at=[LARGER_GPTJ, LARGER_GPTJ | {"per_replica_batch": 2}],
        tolerance=2e-2,  # it computes in bfloat16
        runs_in_checkout=False,
        resumes=True,
    ),
    "jaxformer": Repository(
        "0.3.16",
        jaxformer,
        "jaxformer.models.decoder.inter.model:TransformerDecoder.train:1",
        ported_at={"opt_total_steps": 3},
        trained_at=[
            {"model_layers": 4, "model_dim": 64, "opt_per_replica_batch": 2, "opt_total_steps": 40}
        ],
        tolerance=2e-2,  # it computes in bfloat16
    ),
    "jraph": Repository(
        "0.3.13",
        jraph,
        "logging:info:2",
        ported_at={"devices": 2, "batch_size": 1, "num_training_steps": 3},
        trained_at=[{"devices": 4, "batch_size": 2, "num_training_steps": 1001}],
        tolerance=1e-3,
    ),
}
