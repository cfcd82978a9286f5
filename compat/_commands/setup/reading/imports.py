"""The packages that a repository imports, since many declare only some of them."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

from .sources import parse

#: A name is never guessed: PyPI may hold a stranger's package under the name of a module.
_SAME_NAME = """
    aim albumentations blackjax braceexpand brax cached_property chex click cloudpickle clu
    colorama datasets diffrax diffusers dill distrax dm_control dm_env dm_pix einops emoji equinox
    etils evaluate fire flask flatten_dict flax fsspec ftfy gcsfs gym gymnasium gymnax h5py
    huggingface_hub imageio immutabledict ipdb jax jaxlib jaxline jaxopt jaxtyping jmp joblib jraph
    jsonlines jsonpickle librosa loguru matplotlib mediapy ml_collections mock more_itertools
    msgpack natsort networkx nltk numba numpy numpyro objax omegaconf opt_einsum optax pandas
    parameterized plotly psutil pydantic pytest ray regex requests rich rlax safetensors scipy
    seaborn sentencepiece six smart_open sympy tabulate tensorboard tensorboardX tensorflow
    tensorflow_datasets tensorflow_hub tensorflow_probability tensorstore termcolor tiktoken
    tokenizers toml toolz torch torchvision tqdm transformers trimesh typeguard typer
    typing_extensions tyro unidecode wandb webdataset xarray zarr zstandard
"""
#: For each module, the distributions that provide it. The first is the one to install.
DISTRIBUTIONS = {
    **{module: [module.lower().replace("_", "-")] for module in _SAME_NAME.split()},
    "Bio": ["biopython"],
    "PIL": ["pillow", "pillow-simd"],
    "absl": ["absl-py"],
    "attr": ["attrs"],
    "cv2": ["opencv-python-headless", "opencv-python", "opencv-contrib-python"],
    "gin": ["gin-config"],
    "google.cloud.storage": ["google-cloud-storage"],
    "haiku": ["dm-haiku"],
    "hydra": ["hydra-core"],
    "orbax": ["orbax-checkpoint", "orbax"],
    "skimage": ["scikit-image"],
    "sklearn": ["scikit-learn", "sklearn"],
    "tensorflow": ["tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tf-nightly"],
    "tensorflow_datasets": ["tensorflow-datasets", "tfds-nightly"],
    "tensorflow_probability": ["tensorflow-probability", "tfp-nightly"],
    "tree": ["dm-tree"],
    "yaml": ["pyyaml"],
}
#: Whoever publishes these on PyPI is the project that people mean by the name.
WELL_KNOWN = frozenset(name for names in DISTRIBUTIONS.values() for name in names)


def imported_modules(files: list[Path], root: Path) -> dict[str, Path]:
    """Each module from outside the repository, with the first file that imports it."""
    outside: dict[str, Path] = {}
    # A module deep in a package, such as `utils/wandb.py`, hides nothing.
    parts = {
        path for file in files for path in (file.with_suffix(""), *file.parents) if path != root
    }
    for file in files:
        beside = [] if (file.parent / "__init__.py").exists() else [file.parent]
        for path in _imports(parse(file)):
            top = path.partition(".")[0]
            is_own = any(folder / top in parts for folder in (root, root / "src", *beside))
            if top not in sys.stdlib_module_names and not (is_own and file.stem != top):
                outside.setdefault(path if path in DISTRIBUTIONS else top, file)
    own = {path.name for path in parts} - DISTRIBUTIONS.keys()
    return {name: file for name, file in outside.items() if name not in own}


def _imports(tree: ast.Module | None) -> Iterator[str]:
    """Those at the top of a file. One in a function, `if` or `try` may never be needed."""
    for statement in tree.body if tree else ():
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)
