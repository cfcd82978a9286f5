"""Decides what has become of a name that an old release offered, and what stands in for it."""

import functools
import importlib
import inspect
import pkgutil
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple, NoReturn

import jax
from jax.extend.core import Primitive
from packaging.version import Version

from .._catalog import REMOVALS, Removal, export_fates
from .._catalog.exports import CHANGED, EXTENSION_MODULES, Export, exports_of, forms_in
from .._jax import is_built_in, old_parameters, survivors
from . import usage
from .lookup import replacement, resolve
from .refusal import refuse

Fate = Literal["unchanged", "moved", "adapted", "extinct", "inert", "refused", "unaccounted"]
_CATALOG = {entry.path: entry for entry in REMOVALS if entry.kind in ("name", "module")}
#: The advice for a name that has no fate. A test fails on one.
UNKNOWN = "a later JAX than it knows has removed it"
_INSTALLED = Version(jax.__version__)
_warned: dict = {}


class Account(NamedTuple):
    fate: Fate
    #: For a refusal, the entry that explains it.
    value: Any
    warning: str = ""

    def served(self) -> Any:
        if self.warning:
            frame = usage.caller()
            place = frame.f_code.co_filename, frame.f_lineno
            warnings.warn_explicit(self.warning, UserWarning, *place, registry=_warned)
        return refuse(self.value, usage.caller()) if isinstance(self.value, Removal) else self.value


def is_ours(module: str, name: str, is_twin: bool = False) -> bool:
    """Not so a name that is younger than the installed JAX: code may be probing for it.

    The catalog looks after its own names, but not in the private twin of their module.
    """
    forms = exports_of(module).get(name)
    is_old = forms and Version(forms[0].first) <= _INSTALLED
    return bool(is_old) and (is_twin or f"{module}.{name}" not in _CATALOG)


def account_for_present(module: str, name: str, release: Version, today: Any) -> Account:
    """For a name that JAX or the catalog still serves."""
    entry = _CATALOG.get(f"{module}.{name}")
    if name not in exports_of(module) or (entry and not entry.internal):
        return Account("unchanged", today)
    export = forms_in(release, module, name)[0]
    if _listed(export_fates.ADAPTED, export) or export.path in export_fates.GUARDED:
        return account_for_missing(module, name, release)
    if export.kind == "module" and not inspect.ismodule(today):
        is_old = release <= Version(export.last)
        return Account("adapted", _reused(export, today) if is_old else today)
    if module not in EXTENSION_MODULES and not entry:
        return Account("unchanged", today)
    return _fitted(export, release, today, is_public=name in CHANGED.get(module, "").split())


def account_for_missing(module: str, name: str, release: Version) -> Account:
    export = forms_in(release, module, name)[0]
    # A restored module lasts only until `uninstall`. A table must be the same one each time.
    return (_missing.__wrapped__ if export.kind == "module" else _missing)(export, release)


@functools.cache
def _missing(export: Export, release: Version) -> Account:
    name = export.name
    if adapter := _listed(export_fates.ADAPTED, export):
        path = adapter.replace(export.path, name)
        return Account("adapted", pkgutil.resolve_name(f"{usage.PACKAGE}._jax.{path}"))
    if export.path not in export_fates.GUARDED | export_fates.REFUSED:
        with suppress(LookupError):
            return _elsewhere(export, release)
    if advice := _listed(export_fates.GUARDED, export):
        return Account("refused", _GuardedTable(_refusal(export, advice)))
    if successor := export_fates.SUPERSEDED.get(name):
        message = f"JAX now uses {successor} in place of {name}, so a rule for that is never used."
        return Account("extinct", _extinct(name, export.kind), message)
    if name in export_fates.EXTINCT:
        return Account("extinct", _extinct(name, export.kind))
    if name in export_fates.INERT:
        return Account("inert", _InertTable() if export.kind == "table" else lambda *_, **__: None)
    if advice := _listed(export_fates.REFUSED, export):
        return Account("refused", _refusal(export, advice))
    return Account("unaccounted", _refusal(export, UNKNOWN))


def _listed(table: dict[str, str], export: Export) -> str | None:
    return table.get(export.path) or table.get(export.name)


class _Refusal(Removal):
    @property
    def refusal(self) -> str:
        return (
            f"{self.path} was removed after JAX {self.removed}, and jax-compat cannot bring it "
            f"back: {self.advice}."
        )


def _refusal(export: Export, advice: str) -> Removal:
    last = exports_of(export.module)[export.name][-1].last
    return _Refusal(export.path, removed=last, restored=False, advice=advice)


def _elsewhere(export: Export, release: Version) -> Account:
    """Raises LookupError if it is nowhere."""
    paths = [export.path, _listed(export_fates.AS_IN_CATALOG, export)]
    paths.append(f"jax.{export.origin}.{export.name}")
    if entry := next((_CATALOG[path] for path in paths if path in _CATALOG), None):
        if not entry.restored:
            return Account("refused", entry)
        if not entry.internal:
            return Account("adapted" if entry.stand_in else "moved", replacement(entry))
    if export.kind == "annotation":
        return Account("adapted", Any)
    if export.kind == "module":
        if (entry := _CATALOG.get(export.origin)) and not entry.restored:
            return Account("refused", entry)
        for load in (importlib.import_module, survivors.private_module):
            with suppress(ImportError):
                return Account("moved", load(export.origin))
    if path := export.origin if export.kind == "borrowed" else _listed(export_fates.MOVED, export):
        with suppress(ImportError):
            return Account("moved", resolve(path))
    for found in survivors.namesakes(export.module, export.name, export.kind, export.origin):
        if export.kind != "value" or type(found).__name__ == export.detail:
            account = _fitted(export, release, found, is_public=False)
            return Account("moved", found) if account.fate == "unchanged" else account
    raise LookupError(export.path)


def _fitted(export: Export, release: Version, today: Any, is_public: bool) -> Account:
    """Today's function, behind an adapter if its parameters are not those of that release."""
    is_function = export.kind == "function" and inspect.isroutine(inspect.unwrap(today))
    if not is_function:
        return Account("unchanged", today)
    return _fitted_function(export, release, today, is_public)


@functools.cache
def _fitted_function(export: Export, release: Version, today: Callable, is_public: bool) -> Account:
    forms = [form for form in forms_in(release, export.module, export.name) if form.detail]
    if all(old_parameters.takes_every_call(today, form.detail) for form in forms):
        return Account("unchanged", today)
    others = [f for f in exports_of(export.module)[export.name] if f.kind == "function"]
    details = [form.detail for form in [*forms, *others] if form.detail != "?"]
    return Account("adapted", _forwarding(today, export.path, tuple(details), is_public))


def _forwarding(today: Callable, path: str, forms: tuple[str, ...], is_public: bool) -> Callable:
    old = old_parameters.forwarding(today, path, forms)
    signature = inspect.signature(today)

    @functools.wraps(today)
    def either(*args: Any, **kwargs: Any) -> Any:
        """A library that is newer than `--as` calls it too."""
        return (today if old_parameters.fits(signature, args, kwargs) else old)(*args, **kwargs)

    served = either if is_public else old
    served.__module__, _, served.__qualname__ = path.rpartition(".")  # as `pickle` stores it
    return served


class _Reused:
    """An old module whose name JAX has given to something else. It has the members of both."""

    def __init__(self, *holders: Any) -> None:
        self._holders = holders

    def __getattr__(self, name: str) -> Any:
        new, old = vars(self)["_holders"]
        return getattr(new if hasattr(new, name) else old, name)


def _reused(export: Export, today: Any) -> _Reused:
    return _Reused(today, importlib.import_module(export.origin))


def _raise(message: str, *args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(message)


@functools.cache
def _extinct(name: str, kind: str) -> Any:
    message = f"JAX has dropped {name} and makes none any more. jax-compat cannot make one either."
    if kind != "primitive":
        return type(name, (), {"__new__": functools.partial(_raise, message)})
    primitive = Primitive(name.removesuffix("_p"))
    primitive.bind = functools.partial(_raise, message)  # type: ignore[method-assign]
    return primitive


class _InertTable(dict):
    """Some were sets."""

    def add(self, key: Any) -> None:
        self[key] = None


class _GuardedTable(dict):
    def __init__(self, entry: Removal) -> None:
        self._entry = entry

    def __setitem__(self, key: Any, rule: Any) -> None:
        if not isinstance(key, Primitive) or is_built_in(key):
            raise NotImplementedError(self._entry.refusal)
        message = f"The primitive {key.name!r} has a rule that JAX would ignore. "
        key.bind = functools.partial(_raise, message + self._entry.refusal)  # type: ignore[method-assign]
        super().__setitem__(key, rule)

    def add(self, key: Any) -> None:
        self[key] = None

    def update(self, rules: Any = (), /) -> None:  # type: ignore[override]
        for key, rule in dict(rules).items():
            self[key] = rule
