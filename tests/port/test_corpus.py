"""The programs of tests/recorded/, ported and run unpatched, give the old values or raise an error.

It takes a minute, so only `nox -s random_ports` runs it.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from recorded import test_recorded as recorded

from compat._commands.port.editing import Editor
from compat._commands.port.module import module_text
from compat._commands.port.sources import Source
from compat._engine.maps.codegen import helpers
from compat._runtime.installation import selection_for

#: The corpus looks the old names up by their text, which no edit can follow.
LOOK_UP = """
import ported

def old(path):
    name = path.rpartition(".")[2]
    if name == "Mesh":
        return lambda *args: ported.use_mesh(jax.sharding.Mesh(*args))
    return getattr(jax.sharding, name, None) or getattr(ported, name)
"""
RUN = """
import json, corpus
for name, program in corpus.PROGRAMS.items():
    try:
        outcome = None if program.raises else {"returns": corpus.encode(program.run())}
    except Exception as error:
        outcome = {"raises": f"{type(error).__name__}: {error}"[:150]}
    if outcome:
        print("\\noutcome", json.dumps([name, outcome]))
"""


@pytest.mark.skipif("COMPAT_PORTS" not in os.environ, reason="it is slow")
@pytest.mark.timeout(1200)
def test_the_ported_corpus(tmp_path):
    folder = shutil.copytree(Path(recorded.__file__).with_name("corpus"), tmp_path / "corpus")
    sources = [Source(f, f.read_bytes(), f.read_bytes(), True) for f in folder.glob("*.py")]
    editor = Editor("ported", selection_for("0.3.17"), is_final=True)
    editor.edit(sources, [])
    for source in sources:
        editor.import_in_any_case(source)
    assert not editor.errors
    for source in sources:
        source.path.write_bytes(source.new + LOOK_UP.encode() * (source.path.stem == "old_style"))
    text = module_text(helpers.all_names(), [], editor.selection.version, False, for_edits=True)
    (tmp_path / "ported.py").write_text(text)

    printed = subprocess.check_output([sys.executable, "-c", RUN], cwd=tmp_path, text=True)
    lines = (line for line in printed.splitlines() if line.startswith("outcome "))
    outcomes = dict(json.loads(line.removeprefix("outcome ")) for line in lines)
    refused, wrong = [name for name in outcomes if "raises" in outcomes[name]], []
    for name in outcomes.keys() - refused:
        try:
            for release, want in recorded.outcomes(name, "returns").items():
                recorded.assert_same(outcomes[name]["returns"], want, release)
        except AssertionError as error:
            wrong.append(f"{name}: {' '.join(str(error).split())[:250]}")
    print(*(f"{name}: {outcomes[name]['raises']}" for name in refused), sep="\n")
    print(f"{len(outcomes)} programs: {len(refused)} raise an error, {len(wrong)} differ")
    assert not wrong, "\n".join(wrong)
    assert len(refused) < len(outcomes) / 2
