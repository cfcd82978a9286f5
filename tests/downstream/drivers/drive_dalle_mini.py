"""DALL-E mini's train.py trains a tiny model with Shampoo. The saved model then generates."""

import json
from pathlib import Path

import jax
import numpy as np
import tokenizers
from support import CHECKOUT, assert_learns, run_script

CAPTION, IMAGE = "an old machine", [3, 1, 4, 1, 5, 9, 2, 6]
Path("data.json").write_text((json.dumps({"caption": CAPTION, "encoding": IMAGE}) + "\n") * 16)
config = json.loads((CHECKOUT / "tools/train/config/micro/config.json").read_text())
config |= dict.fromkeys(["d_model", "encoder_ffn_dim", "decoder_ffn_dim"], 16)
config |= dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], 17)
config |= {"encoder_layers": 1, "decoder_layers": 1, "decoder_start_token_id": 16, "dropout": 0.1}
config |= {"encoder_vocab_size": 272, "image_vocab_size": 19, "image_length": len(IMAGE)}
config |= {"max_text_length": 8, "normalize_text": False}  # which would download a word list
Path("tiny").mkdir()
Path("tiny/config.json").write_text(json.dumps(config))
words = tokenizers.ByteLevelBPETokenizer()
words.train_from_iterator([CAPTION], special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
words.save_model("tiny")

options = """
    --config_name tiny --tokenizer_name tiny --output_dir model --dataset_repo_or_path json
    --train_file data.json --validation_file data.json --do_train --do_eval --mp_devices 2
    --per_device_train_batch_size 4 --num_train_epochs 4 --logging_steps 1 --learning_rate 0.01
    --block_size 16
"""
output = run_script(CHECKOUT / "tools/train/train.py", *options.split())
assert_learns(r"Loss: ([\w.]+), Learning", output)

from dalle_mini import DalleBart, DalleBartProcessor  # noqa: E402

model, params = DalleBart.from_pretrained("model", _do_init=False)
prompt = DalleBartProcessor.from_pretrained("model")([CAPTION])
generate = jax.pmap(
    lambda key: model.generate(**prompt, prng_key=key, params=params, condition_scale=2.0).sequences
)
images = np.asarray(generate(jax.random.split(jax.random.PRNGKey(0), 2)))[:, 0, 1:]
print("generated:", *images)
assert images.tolist() == [IMAGE, IMAGE]
