"""GPT-J's own scripts at a tiny size, from a text file to samples and Hugging Face weights."""

import ast
import json
import re
import sys

import ml_dtypes
import numpy as np
import tensorflow as tf
import torch
import transformers
from gptj.workspace import CONFIG, LAST_STEP, RECORDED, REPEATS, SENTENCES, Workspace
from support import CHECKOUT

RUNNER = [sys.executable, "-m", "compat", "run", "--as", "0.2.12", "--devices", "8"]
TOKENIZER = transformers.GPT2TokenizerFast.from_pretrained("gpt2")
PROMPT = " We use it"
#: Relative, and well above what docs/gptj.md reports, to allow for other processors. Each run
#: starts where the last one ended, so differences in rounding grow.
TOLERANCES = {"new": 1e-4, "resumed": 5e-4, "tuned": 5e-3}


def continuation(length):
    """What follows the prompt in the text that the model was tuned on."""
    tokens = TOKENIZER.encode(SENTENCES["second"]) * length
    return tokens[len(TOKENIZER.encode(PROMPT)) :][:length]


def sequences(workspace, name):
    records = tf.data.TFRecordDataset(str(workspace.records(name)))
    examples = (tf.train.Example.FromString(record.numpy()) for record in records)
    return [list(example.features.feature["text"].int64_list.value) for example in examples]


def check_records(workspace):
    workspace.create_records()
    for name, sentence in SENTENCES.items():
        expected = np.reshape((TOKENIZER.encode(sentence) * REPEATS)[: 4 * 2049], (4, 2049))
        assert sorted(sequences(workspace, name)) == sorted(expected.tolist())


def validation_losses(output):
    lines = re.findall(r"validation loss for step (\d+), set (\w+): (\S+)", output)
    return {(int(step), name): float(loss) for step, name, loss in lines}


def check_training(workspace):
    new, resumed, tuned = (
        validation_losses(workspace.train(name)) for name in ("new", "resumed", "tuned")
    )
    assert new[11, "first"] < 0.1 < new[1, "first"]
    assert {step for step, _ in resumed} == {LAST_STEP}, "it did not start at the checkpoint"
    assert resumed[LAST_STEP, "first"] < new[11, "first"]
    # The schedule starts again at a rate of 0, so the first step leaves the base model as it is.
    assert tuned[1, "second"] == resumed[LAST_STEP, "second"]
    assert tuned[LAST_STEP, "second"] < 0.1 < tuned[1, "second"]


def arrays(checkpoint, shard):
    files = (np.load(checkpoint / f"shard_{shard}/{piece}.npz") for piece in range(16))
    return [array for file in files for array in file.values()]


def check_slim_model(workspace):
    workspace.run("slim_model.py", "--config", "tuned.json")
    for shard in range(CONFIG["cores_per_replica"]):
        # A checkpoint holds the optimizer's state, the parameters and the step, in that order.
        *full, _ = arrays(workspace.bucket / f"tuned/step_{LAST_STEP}", shard)
        *slim, _ = arrays(workspace.bucket / f"tuned_slim/step_{LAST_STEP}", shard)
        assert 0 < len(slim) < len(full)
        for rounded, exact in zip(slim, full[-len(slim) :]):
            assert rounded.tobytes() == exact.astype(ml_dtypes.bfloat16).tobytes()


def check_sample(output):
    (sample,) = re.findall(r"sample 0: (.*)", output)
    assert ast.literal_eval(sample) == TOKENIZER.decode(continuation(512)), sample


def check_sampling(workspace):
    check_sample(workspace.run("device_sample.py", "--config", "tuned.json", typed=f"{PROMPT}\n"))
    slim = workspace.bucket / f"tuned_slim/step_{LAST_STEP}"
    (workspace.folder / "step_383500").symlink_to(slim)  # the name that the script expects
    check_sample(workspace.run("resharding_example.py", "tuned.json", PROMPT, through="resized.py"))


def converted(workspace, model_dir, *options):
    checkpoint = f"buckets/tiny/{model_dir}/step_{LAST_STEP}"
    paths = ["--config", "tuned.json", "--input-ckpt", checkpoint, "--output-path", "hf"]
    workspace.run("to_hf_weights.py", *paths, "--cpu", *options)
    model, loading = transformers.GPTJForCausalLM.from_pretrained(
        workspace.folder / "hf", output_loading_info=True
    )
    assert not loading["missing_keys"], loading
    return model


def check_converted_tokens(workspace):
    prompt = torch.tensor([TOKENIZER.encode(PROMPT)])
    tokens = converted(workspace, "tuned_slim").generate(prompt, max_new_tokens=32, pad_token_id=0)
    assert tokens[0, prompt.shape[1] :].tolist() == continuation(32)


def check_against_old_jax(series):
    recorded = json.loads(RECORDED.read_text())["series"]
    assert series.keys() == recorded.keys()
    print("Largest relative difference from JAX 0.2.12, in float32:")
    for name, expected in recorded.items():
        assert series[name].keys() == expected.keys(), f"{name} has other steps"
        error = np.max([abs(series[name][step] / expected[step] - 1) for step in expected])
        print(f"  {name:28} {error:.1e}")
        training, _ = name.split()
        assert error < TOLERANCES[training]


def check_converted_loss(workspace, series):
    """On the text that the model has unlearnt, where the loss is far from 0."""
    tokens = torch.tensor(sequences(workspace, "first")[0])
    with torch.no_grad():
        logits = converted(workspace, "tuned", "--dtype", "fp32")(tokens[None, :-1]).logits[0]
    loss = torch.nn.functional.cross_entropy(logits.double(), tokens[1:]).item()
    error = abs(series["tuned val/loss_first"][str(LAST_STEP)] / loss - 1)
    print(f"Relative difference from PyTorch's loss with the converted weights: {error:.1e}")
    assert error < 1e-5


as_written = Workspace("bfloat16", CHECKOUT, RUNNER)
check_records(as_written)
check_training(as_written)
check_slim_model(as_written)
check_sampling(as_written)
check_converted_tokens(as_written)

in_float32 = Workspace("float32", CHECKOUT, RUNNER)
in_float32.create_records()
logged = in_float32.train_in_float32()
check_against_old_jax(logged)
check_converted_loss(in_float32, logged)
