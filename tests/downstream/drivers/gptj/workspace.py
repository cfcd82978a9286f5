"""A folder with data, configs and a mock bucket, in which GPT-J's scripts run as commands.

It works on Python 3.9 and imports no JAX, since it also serves the real JAX 0.2.12.
"""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

from . import bucket

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded.json"
CONFIG = json.loads((HERE / "tiny.json").read_text())
#: The model learns the first, and is tuned on the second. Their tokens are all below n_vocab.
SENTENCES = {
    "first": " The old work can still run on a new system.",
    "second": " We use it every day and never change one line!",
}
#: Enough for four sequences of 2049 tokens.
REPEATS = 800
LAST_STEP = 21
#: Each training run: what it changes in the config, and its options.
TRAININGS = {
    "new": ({}, []),
    "resumed": ({"total_steps": LAST_STEP}, []),
    "tuned": (
        {"total_steps": LAST_STEP, "model_dir": "tuned", "train_set": "second.index"},
        ["--tune-model-path", f"gs://tiny/base/step_{LAST_STEP}/"],
    ),
}


class Workspace:
    def __init__(self, folder, checkout, python):
        """`python` is the command that starts a script."""
        self.folder, self.checkout, self.python = Path(folder).resolve(), checkout, python
        self.bucket = self.folder / "buckets" / CONFIG["bucket"]
        (self.folder / "data").mkdir(parents=True)
        for name, (changes, _) in TRAININGS.items():
            (self.folder / f"{name}.json").write_text(json.dumps({**CONFIG, **changes}))
        server = bucket.Server(self.bucket.parent)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.environment = {
            **os.environ,
            "STORAGE_EMULATOR_HOST": server.url,
            "WANDB_MODE": "disabled",
            "WANDB_ERROR_REPORTING": "false",
            "PYTHONDONTWRITEBYTECODE": "1",  # the checkout stays as it is
        }

    def run(self, script, *arguments, through=None, typed=None):
        """Gives the script's output. `through` is a file of this folder that starts it."""
        launcher = [HERE / through] if through else []
        started = time.monotonic()
        result = subprocess.run(
            [*self.python, *launcher, self.checkout / script, *arguments],
            cwd=self.folder,
            env=self.environment,
            input=typed or "",
            capture_output=True,
            text=True,
            timeout=1800,
        )
        print(f"{time.monotonic() - started:4.0f} s ", script, *arguments, flush=True)
        # A script that asks for input has no other way to end.
        ran_out_of_input = typed and "EOFError: EOF when reading a line" in result.stderr
        if result.returncode and not ran_out_of_input:
            raise RuntimeError(f"{script} failed:\n{result.stdout}\n{result.stderr}")
        return result.stdout

    def create_records(self):
        for name, sentence in SENTENCES.items():
            (self.folder / f"{name}.txt").write_text(sentence * REPEATS)
            self.run("create_finetune_tfrecords.py", f"{name}.txt", name)
            (self.folder / "data" / f"{name}.index").write_text(f"{self.records(name)}\n")

    def records(self, name):
        (file,) = self.folder.glob(f"{name}_*.tfrecords")
        return file

    def train(self, name, through=None):
        _, options = TRAININGS[name]
        return self.run("device_train.py", "--config", f"{name}.json", *options, through=through)

    def train_in_float32(self):
        """Gives each logged series of each training run, as {"new train/loss": {step: value}}."""
        series = {}
        for name in TRAININGS:
            for line in self.train(name, through="in_float32.py").splitlines():
                logged = (
                    json.loads(line.removeprefix("logged")) if line.startswith("logged") else {}
                )
                for key, value in logged.items():
                    if key.startswith(("train/loss", "train/grad_norm", "train/learning", "val/")):
                        series.setdefault(f"{name} {key}", {})[str(logged["step"])] = value
        return series
