"""The catalog's entry for a removed name."""

import sys
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

Kind = Literal["module", "name", "keyword", "argument", "attribute", "option"]

_TITLES = {
    "Bio": "Biopython",
    "PIL": "Pillow",
    "jax": "JAX",
    "jaxlib": "jaxlib",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "tensorflow": "TensorFlow",
}


class Form(Enum):
    """A form of argument that a function no longer takes. The value is only a label.

    `_runtime/patches/old_calls.py` adapts each in a running call, and
    `scan_and_fix/checks/argument_forms.py` recognises those that show in source.
    """

    BRACES = "braces"
    BY_KEYWORD = "by keyword"
    BY_POSITION = "by position"
    LISTS = "lists"
    LIST_STATE = "state as a list"
    NAMED_AXIS = "named axis"
    NAMED_SHAPE = "NamedShape"
    NAMED_SHAPE_FOR_RESULT = "NamedShape for its result"
    NESTED_LISTS = "nested lists"
    NONE_AGAINST_LEAF = "None against a leaf"
    NO_VMAP_METHOD = "no vmap_method"
    NUMERIC_MASK = "mask of numbers"
    OPTIONS_BY_POSITION = "options by position"


@dataclass(frozen=True)
class Removal:
    """A removed name, or an old way to call a function."""

    #: The dotted path of the module, name or function; `jax.Array.device_buffer` for an attribute
    #: of instances; the bare flag for a config option.
    path: str
    kind: Kind = "name"
    #: The first release of its library that had it; None if all releases of interest did.
    added: str | None = None
    #: The first release of its library without it; None if it is only deprecated or changed.
    removed: str | None = None
    #: What means exactly the same on every supported release: a dotted path, or a new keyword.
    native: str | None = None
    #: The public dotted path of our replacement, such as `compat.xmap`; works without `install`.
    stand_in: str | None = None
    #: Whether `install` brings it back. If not, using it raises an error that gives the advice.
    restored: bool = True
    #: What a person should write instead.
    advice: str = ""
    #: Whether the library's own object of this name, where there is one, has another meaning.
    replaces: bool = False
    #: Whether the object lives on in JAX's private modules, which is where `install` finds it.
    internal: bool = False
    #: The removed module of which it was another name.
    same_as: str | None = None
    #: For a behaviour that newer code would trip over: `install` restores it only for versions of
    #: JAX below this one.
    restored_below: str | None = None
    #: For an old call that JAX took for longer than `removed` says, with a warning or with a value
    #: that means nothing, and for one of another library: the first `--as` that needs no patch.
    accepted_until: str | None = None

    #: For the kind "keyword": which one, and whether `fix` may delete it and do nothing more.
    keyword: str = ""
    deletable: bool = False

    #: For the kind "argument": which form.
    form: Form | None = None
    #: For BY_KEYWORD and BY_POSITION: what today's function takes by position, and only by keyword.
    positional: tuple[str, ...] = ()
    keyword_only: tuple[str, ...] = ()
    #: For LISTS: how many leading arguments are arrays; None if all are.
    array_count: int | None = None

    @property
    def old(self) -> str:
        """The entry's name in messages and docs, such as `jax.numpy.clip(a_min=)`."""
        if self.keyword:
            return f"{self.path}({self.keyword}=)"
        return f"{self.path}({self.form.value})" if self.form else self.path

    @property
    def owner(self) -> str:
        """The path of the module or class that held the name."""
        return self.path.rpartition(".")[0]

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def library(self) -> str:
        """The top-level package whose releases `added` and `removed` count."""
        return "jax" if self.kind == "option" else self.path.partition(".")[0]

    @property
    def library_title(self) -> str:
        if self.library in sys.stdlib_module_names or self.library == "imp":
            return "Python"
        return _TITLES.get(self.library, self.library.capitalize())

    @property
    def refusal(self) -> str:
        """The message for code that asks for it when it cannot be had."""
        library = self.library_title
        advice = self.advice or "it is no longer even among the private names"
        return (
            f"{self.old} was removed in {library} {self.removed}, and jax-compat cannot bring it "
            f"back: {advice}."
        )


def each(path: str, names: str, **fields: Any) -> list[Removal]:
    """One entry for each of the space-separated names, which fill `{}` in `path` and the fields."""

    def fill(value: Any, name: str) -> Any:
        return value.replace("{}", name) if isinstance(value, str) else value

    return [
        Removal(fill(path, name), **{field: fill(value, name) for field, value in fields.items()})
        for name in names.split()
    ]


def keywords(module: str, functions: str, keyword: str, **fields: Any) -> list[Removal]:
    """A keyword that these functions of a module have lost."""
    return each(module + ".{}", functions, kind="keyword", keyword=keyword, **fields)


def forms(module: str, functions: str, form: Form, **fields: Any) -> list[Removal]:
    """A form of argument that these functions of a module have lost."""
    return each(module + ".{}", functions, kind="argument", form=form, **fields)
