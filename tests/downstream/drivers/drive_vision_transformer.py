"""ViT's main.py fine-tunes a tiny model on dark and bright pictures, and then resumes."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from support import CHECKOUT, assert_learns, run_script
from vit_jax import test_utils
from vit_jax.configs import models

for split in ("train", "test"):
    for name, brightness in {"dark": 30, "bright": 220}.items():
        for number in range(8):
            picture = np.full((32, 32, 3), brightness + number, np.uint8)
            tf.io.write_file(f"pictures/{split}/{name}/{number}.jpg", tf.io.encode_jpeg(picture))
test_utils.create_checkpoint(models.get_testing_config(), "./testing.npz")  # random weights


def train(steps):
    options = {"dataset": "pictures", "pp.crop": 32, "batch": 8, "batch_eval": 8, "accum_steps": 2}
    options |= {"total_steps": steps, "warmup_steps": 1, "progress_every": 1, "base_lr": 0.3}
    config = CHECKOUT / "vit_jax/configs/vit.py:testing,cifar10"
    flags = (f"--config.{name}={value}" for name, value in options.items())
    return run_script(CHECKOUT / "vit_jax/main.py", "--workdir=run", f"--config={config}", *flags)


assert_learns(r"train_loss=([\w.]+)", train(4))
assert "initial_step=4" in train(5) and Path("run/checkpoint_5").exists()
