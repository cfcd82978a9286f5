"""The packages that a repository imports, since many declare only some of them."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from .own_modules import OwnModules

#: A name is never guessed: PyPI may hold a stranger's package under the name of a module.
_SAME_NAME = """
    aim albumentations blackjax braceexpand brax cached_property chex click cloudpickle clu
    colorama datasets diffrax diffusers dill distrax dm_control dm_env dm_pix einops emoji equinox
    etils evaluate fire flask flatten_dict flax fsspec ftfy gcsfs gym gymnasium gymnax h5py
    huggingface_hub imageio immutabledict importlib_metadata importlib_resources ipdb jax jaxlib
    jaxline jaxopt jaxtyping jmp joblib jraph pytz setuptools tf_keras
    jsonlines jsonpickle librosa loguru matplotlib mediapy ml_collections mock more_itertools
    msgpack natsort networkx nltk numba numpy numpyro objax omegaconf opt_einsum optax pandas
    parameterized plotly psutil pydantic pytest ray regex requests rich rlax safetensors scipy
    seaborn sentencepiece six smart_open sympy tabulate tensorboard tensorboardX tensorflow
    tensorflow_datasets tensorflow_hub tensorflow_probability tensorstore termcolor tiktoken
    tokenizers toml toolz torch torchvision tqdm transformers trimesh typeguard typer
    typing_extensions tyro unidecode wandb webdataset xarray zarr zstandard
    apache_beam dm_env_rpc e3nn_jax editdistance frozendict grain ipywidgets kfac_jax lpips mctx
    mlxu moviepy mpi4py mujoco OpenEXR overrides pycocotools pygame pyscf sacrebleu seqio
    simple_parsing statsmodels tensorflow_addons tensorflow_gan tensorflow_io tensorflow_text timm
    humanize jax_md keras
"""
#: For each module, the distributions that provide it. The first is the one to install.
DISTRIBUTIONS = {
    **{module: [module.lower().replace("_", "-")] for module in _SAME_NAME.split()},
    "Bio": ["biopython"],
    "IPython": ["ipython"],
    "PIL": ["pillow", "pillow-simd"],
    "absl": ["absl-py"],
    "attr": ["attrs"],
    "cv2": ["opencv-python-headless", "opencv-python", "opencv-contrib-python"],
    "dotenv": ["python-dotenv"],
    "gin": ["gin-config"],
    "google.cloud.storage": ["google-cloud-storage"],
    "haiku": ["dm-haiku"],
    "hydra": ["hydra-core"],
    "pkg_resources": ["setuptools"],
    "orbax": ["orbax-checkpoint", "orbax"],
    "skimage": ["scikit-image"],
    "sklearn": ["scikit-learn", "sklearn"],
    "tensorflow": ["tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tf-nightly"],
    "tensorflow_addons": ["tensorflow-addons", "tfa-nightly"],
    "tensorflow_text": ["tensorflow-text", "tensorflow-text-nightly"],
    "tensorflow_datasets": ["tensorflow-datasets", "tfds-nightly"],
    "tensorflow_probability": ["tensorflow-probability", "tfp-nightly"],
    "tree": ["dm-tree"],
    "yaml": ["pyyaml"],
}
#: Whoever publishes these on PyPI is the project that people mean by the name.
WELL_KNOWN = frozenset(name for names in DISTRIBUTIONS.values() for name in names)


#: In place of a file's name, for a module that `--import` names.
ON_REQUEST = "--import"
#: What code may use only up to some release of a library.
_LAST_WITH = {"flax.optim": "flax<0.6", "flax.nn": "flax<0.4"}
_IS_MAIN = ("__name__ == '__main__'", "'__main__' == __name__")


class Import(NamedTuple):
    """`import module`, or `from module import name`."""

    module: str
    name: str | None

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]

    @property
    def is_standard(self) -> bool:
        return self.top in sys.stdlib_module_names

    @property
    def path(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module

    @property
    def key(self) -> str:
        """The part of the path that tells the distribution."""
        dotted = (key for key in DISTRIBUTIONS if f"{self.path}.".startswith(f"{key}."))
        return next(dotted, self.top)

    def __str__(self) -> str:
        return f"from {self.module} import {self.name}" if self.name else f"import {self.module}"


def provides(distribution: str, module: str) -> bool:
    """For a package that the repository names, as `neptune-client` for `neptune`."""
    if module in DISTRIBUTIONS:
        return distribution in DISTRIBUTIONS[module]
    name = re.escape(module.lower()).replace("_", "-?")
    return bool(re.fullmatch(rf"(.*-|py)?{name}(-.*|py|\d)?", distribution))


def imports_of(
    trees: Mapping[Path, ast.Module], own: OwnModules, declared: Set[str], required: Set[str]
) -> dict[Import, list[Path]]:
    """What is imported from outside the repository, and by which files.

    An import that may never run counts only if its package is `required`. It stands for the whole
    package, since the name that it asks for may be meant for another release.
    """
    outside: dict[Import, list[Path]] = {}
    for file, tree in trees.items():
        found = list(_imports(tree))
        sure = {each.key for each in found}
        for each in _possible_imports(tree):
            if each.key not in sure and required & {*_likely_packages(each.key)}:
                found.append(Import(each.key, None))
        for each in dict.fromkeys(found):
            # A module deep in a package, such as `utils/wandb.py`, does not hide a known package.
            is_known = each.key in DISTRIBUTIONS or declared & {*_likely_packages(each.key)}
            is_own = own.is_found(each.top, file) or (not is_known and own.may_be(each.top, file))
            # Python has dropped some names, such as `fractions.gcd`.
            if not is_own and (each.name or not each.is_standard) and each.top != "__future__":
                outside.setdefault(each, []).append(file)
    return outside


def cap_for(used: Import) -> str | None:
    """The requirement that an import implies."""
    return next(
        (cap for at, cap in _LAST_WITH.items() if f"{used.path}.".startswith(f"{at}.")), None
    )


def attributes_used(trees: Iterable[ast.Module]) -> dict[str, set[str]]:
    """For each module, the names that are read from it, as `load` in `tfds.load`."""
    used: dict[str, set[str]] = {}
    for tree in trees:
        modules = {
            alias.asname or alias.name: alias.name
            for statement in tree.body
            if isinstance(statement, ast.Import)
            for alias in statement.names
        }
        for node in ast.walk(tree):
            match node:
                case ast.Attribute(ast.Name(variable), name, ast.Load()) if variable in modules:
                    used.setdefault(modules[variable], set()).add(name)
    return used


def is_program(tree: ast.Module) -> bool:
    return any(isinstance(s, ast.If) and ast.unparse(s.test) in _IS_MAIN for s in tree.body)


def _imports(tree: ast.Module) -> Iterator[Import]:
    """Those that run whenever the file does, as a program."""
    found = [each for statement in _sure_to_run(tree.body) for each in _imported_by(statement)]
    yield from found
    if Import("flax", None) in found:  # which then gives `flax.optim` too
        used = sorted(attributes_used([tree]).get("flax", ()))
        yield from (Import("flax", name) for name in used if f"flax.{name}" in _LAST_WITH)


def _sure_to_run(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in statements:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) in _IS_MAIN:
            yield from _sure_to_run(statement.body)
        else:
            yield statement


def _possible_imports(node: ast.AST) -> Iterator[Import]:
    """Code that may be prepared for a failure, as in `try` or `with suppress`, has none."""
    yield from _imported_by(node)
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
        children = list(node.orelse)
    for child in children:
        if isinstance(child, ast.stmt) and not isinstance(child, ast.Try | ast.With):
            yield from _possible_imports(child)


def _imported_by(statement: ast.AST) -> list[Import]:
    if isinstance(statement, ast.Import):
        return [Import(alias.name, None) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
        names = (None if alias.name == "*" else alias.name for alias in statement.names)
        return [Import(statement.module, name) for name in names]
    return []


def _likely_packages(module: str) -> list[str]:
    return DISTRIBUTIONS.get(module, [canonicalize_name(module)])
