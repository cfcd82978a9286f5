"""The package for a module that nobody has declared. It must not be a stranger's."""

import re
import tempfile
from pathlib import Path

from . import conda_names
from .reading import Repository
from .reading.imports import ON_REQUEST
from .uv import Uv, UvError

#: Programs call their own modules so, and leave some of them out of git.
_COMMON_NAMES = re.compile(
    "(agent|api|app|arg|argument|base|cfg|common|conf|config|configuration|constant|core|credential"
    "|data|dataloader|dataset|db|env|environment|experiment|helper|layer|lib|loader|logger|metric"
    "|model|module|network|option|param|path|script|setting|src|task|test|tool|trainer|util)s?"
)


def package_for(uv: Uv, repository: Repository, module: str) -> str | None:
    """conda-forge's table is not enough: the package also has to have what the code uses."""
    if _COMMON_NAMES.fullmatch(module) or repository.own_modules.has_trace_of(module):
        return None
    name = conda_names.package_of(uv, module)
    imports = [each for each in repository.imports if each.top == module]
    # Without an import in the repository, it is an installed package that asks for the module.
    if not name or not imports or ON_REQUEST in repository.users_of(module):
        return name
    used = {part for each in imports for part in each.path.split(".")[1:]}
    used = used.union(*(repository.attributes.get(each.module, ()) for each in imports))
    return name if used and used <= _names_in(uv, name, module) else None


def _names_in(uv: Uv, package: str, module: str) -> set[str]:
    """Those of its files and of what they define. The wheel is unpacked, and nothing is run."""
    with tempfile.TemporaryDirectory(dir=uv.scratch) as folder:
        try:
            uv.install([package], "--only-binary=:all:", "--target", folder)
        except UvError:
            return set()
        files = [*Path(folder).glob(f"{module}.py"), *Path(folder, module).rglob("*")]
        text = "\n".join(
            f.read_text("utf-8", "replace") for f in files if f.suffix in (".py", ".pyi")
        )
        defined = re.findall(r"(?m)^(?:def |class )?(\w+)|\bas (\w+)", text)
        return {f.name.partition(".")[0] for f in files}.union(*defined)
