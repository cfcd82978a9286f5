"""Runs resharding_example.py with the sizes of a config file, and prints one more sample.

    python resized.py SCRIPT CONFIG PROMPT

The script spells out the sizes of the 6-billion-parameter model, and discards its own sample.
"""

import ast
import json
import sys
from pathlib import Path

script, config, prompt = Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text()), sys.argv[3]
program = ast.parse(script.read_text())
params = next(node for node in ast.walk(program) if isinstance(node, ast.Dict))
for key, value in zip(params.keys, params.values):
    if key.value in ("layers", "d_model", "n_heads", "n_vocab", "pe_rotary_dims"):
        value.value = config[key.value]

sys.path[0] = str(script.parent)
namespace = {"__name__": "__main__"}
exec(compile(program, script, "exec"), namespace)
print("sample 0:", repr(namespace["infer"](prompt, temp=0.75)[0]))
