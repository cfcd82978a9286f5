"""EasyLM's llama_train.py trains a tiny LLaMA on one sentence, and then resumes."""

import json
from pathlib import Path

import sentencepiece
from support import CHECKOUT, assert_learns, run_script

SENTENCE = "The old work can still run on a new system."
Path("text.jsonl").write_text(json.dumps({"text": SENTENCE}) + "\n")
sentencepiece.SentencePieceTrainer.train(
    sentence_iterator=iter([SENTENCE]), model_prefix="tokens", model_type="char", minloglevel=2
)
MODEL = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
MODEL |= {"num_attention_heads": 2, "max_sequence_length": 16, "resid_pdrop": 0.1}
OPTIONS = {
    "mp_mesh_dim": "2,1",
    "update_llama_config": MODEL,
    "tokenizer.vocab_file": "tokens.model",
    "train_dataset.type": "json",
    "train_dataset.text_processor.fields": "text",
    "train_dataset.json_dataset.path": "text.jsonl",
    "train_dataset.json_dataset.seq_length": 16,
    "optimizer.adamw_optimizer.lr_warmup_steps": 1,
    "optimizer.adamw_optimizer.lr": 0.2,  # relative to the size of each weight
    "checkpointer.save_optimizer_state": True,
    "logger.output_dir": "runs",
    "logger.experiment_id": "tiny",
    "log_freq": 1,
    "save_model_freq": 100,
}


def train(**options):
    flags = (f"--{name}={value}" for name, value in {**OPTIONS, **options}.items())
    return run_script(CHECKOUT / "EasyLM/models/llama/llama_train.py", *flags)


LOSS = r"'loss': \w+\(([\w.]+)"
first = assert_learns(LOSS, train(total_steps=5))
state = "trainstate::runs/tiny/streaming_train_state"
resumed = assert_learns(LOSS, train(total_steps=9, load_checkpoint=state))
assert len(resumed) == 4 and resumed[0] < first[0]
