"""Changes to other people's objects, which can all be taken back."""

from contextlib import ExitStack
from typing import Any


class Patches(ExitStack):
    """`close` undoes every change, the latest first."""

    def set(self, owner: Any, name: str, value: Any) -> None:
        self._remember(owner, name)
        setattr(owner, name, value)

    def delete(self, owner: Any, name: str) -> None:
        self._remember(owner, name)
        _discard(owner, name)

    def _remember(self, owner: Any, name: str) -> None:
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(_discard, owner, name)


def _discard(owner: Any, name: str) -> None:
    if name in vars(owner):
        delattr(owner, name)
