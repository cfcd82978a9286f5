"""Holds a ported program against a recording, in processes that cannot import jax-compat."""

import contextlib
import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..._runtime.program import UserProgram
from ..._settings import PORTED_DOCSTRING, VERSION_VARIABLE
from .processes import Watching, say
from .recorder.hook import MAPS
from .recording import Recording
from .verdict import Outcome
from .verification import verify
from .working_copy import Workplace

_SITECUSTOMIZE = """\
import importlib.util, os, sys

if sys.prefix == {prefix!a}:  # a child may be any other Python
    spec = importlib.util.spec_from_file_location("_jax_compat_ported", {file!a})
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.start({options!a})

# This file hides any sitecustomize of that Python's own.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
"""


@dataclass
class Surroundings:
    """What `ported_process.py` does in each process of one run."""

    blocks_compat: bool = False
    #: For a file of the program, the file to read instead. For a module, the file that it is.
    sources: dict[str, str] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    #: A module of ours, whose `start` gets a function that writes to the log.
    observer: str = ""
    log: str = ""
    #: For some of those modules, the folder that they will be in. It must be on `sys.path`.
    homes: dict[str, str] = field(default_factory=dict)

    @contextlib.contextmanager
    def in_force(self, scratch: Path) -> Iterator[None]:
        """For the processes that are started meanwhile."""
        folder = Path(tempfile.mkdtemp(dir=scratch))
        self.log, file = str(folder / "log"), Path(__file__).with_name("ported_process.py")
        Path(self.log).touch()
        text = _SITECUSTOMIZE.format(prefix=sys.prefix, file=str(file), options=asdict(self))
        (folder / "sitecustomize.py").write_text(text, encoding="ascii")
        before = dict(os.environ)
        paths = filter(None, [str(folder), os.getenv("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
        if self.blocks_compat:
            os.environ.pop(VERSION_VARIABLE, None)
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)

    def entries(self) -> list[dict[str, Any]]:
        return list(map(json.loads, Path(self.log).read_bytes().split(b"\n")[:-1]))

    def compilations(self) -> dict[str, int]:
        counts = Counter(entry.get("compiled") for entry in self.entries())
        return {where: counts[where] for where in ("in_calls", "elsewhere")}


def makers_of_ports(program: UserProgram, *modules: str) -> list[str]:
    """Those of the modules that `port` wrote where the program finds them."""
    folders = [
        os.path.dirname(program.command[0]),
        *os.getenv("PYTHONPATH", "").split(os.pathsep),
        ".",
    ]
    files = (file for folder in folders for file in Path(folder).glob("*.py"))
    names = {"ported", *modules, *(file.stem for file in files if _is_of_helpers(file))}
    return [f"{name}.{kind}" for name in sorted(names) for kind in MAPS]


def _is_of_helpers(file: Path) -> bool:
    with contextlib.suppress(OSError), file.open("rb") as stream:
        return PORTED_DOCSTRING.encode() in stream.read(1000)
    return False


def verify_ported(
    program: UserProgram,
    old: Recording,
    how: Watching,
    workplace: Workplace,
    surroundings: Surroundings | None = None,
) -> Outcome:
    """A call pairs with an old one of the same function, whichever map or `jit` now runs it."""
    surroundings = surroundings or Surroundings(blocks_compat=True)
    if surroundings.blocks_compat:
        say("running the ported program, without jax-compat")
        how = replace(how, version=None)
    makers = ["jax.shard_map", *makers_of_ports(program, *surroundings.modules)]
    how = replace(how, pair_by="function", more_makers=makers)
    with surroundings.in_force(workplace.scratch):
        return verify(program, old, how, workplace, may_repeat=False)
