"""One of JAX's test files, at one release."""

from dataclasses import dataclass

from .reasons import Failure, Reason


@dataclass(frozen=True)
class Suite:
    name: str
    release: str
    #: How many methods the file has, unless a baseline says so. Another tag has another number.
    size: int | None = None
    failures: tuple[Failure, ...] = ()
    left_out: tuple[Reason, ...] = ()

    @property
    def file(self):
        return f"tests/{self.name}_test.py"

    def why_left_out(self, method):
        return next((one.text for one in self.left_out if one.covers(method, self.release)), None)

    def expected_failures(self, method):
        return [one for one in self.failures if one.covers(method, self.release)]
