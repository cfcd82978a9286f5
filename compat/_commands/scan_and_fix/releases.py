"""The old releases of JAX that some code fits."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.version import Version

from ..._catalog import Removal
from ..._catalog.changes.shard_map import OLD_SHARD_MAP
from ..._settings import DEFAULT_VERSION

_DEFAULT = Version(DEFAULT_VERSION)
#: Few used shard_map in its first releases, whose gradients differ.
_WITH_SHARD_MAP = Version("0.4.30")
_RECENT = Version("0.12.0")
_WITHDRAWN = Version("0.4.0")
#: For each series 0.n, the last micro version.
_LAST_OF_SERIES = {1: 77, 2: 28, 3: 25, 4: 38, 5: 3, 6: 2, 7: 2, 8: 3, 9: 2, 10: 2, 11: 2}


@dataclass(frozen=True)
class Releases:
    """From the release that added the youngest name used, to the last that had all of them."""

    first: Version | None
    last: Version | None
    likeliest: Version = _DEFAULT

    @classmethod
    def fitting(cls, removals: Iterable[Removal]) -> "Releases":
        removals = list(removals)
        of_jax = [
            removal
            for removal in removals
            if removal.library == "jax" and not _is_recent_private(removal)
        ]
        first = max((Version(removal.added) for removal in of_jax if removal.added), default=None)
        ends = [removal.removed for removal in of_jax] + [
            removal.restored_below for removal in removals
        ]
        gone = min((Version(end) for end in ends if end), default=None)
        likeliest = _WITH_SHARD_MAP if OLD_SHARD_MAP in removals else _DEFAULT
        return cls(first, gone and _release_before(gone), likeliest)

    @property
    def is_mixed(self) -> bool:
        return bool(self.first and self.last and self.first > self.last)

    @property
    def suggestion(self) -> Version | None:
        """The likeliest release, or the one nearest to it that fits."""
        if self.last is None:
            return None
        return min(self.last, max(self.likeliest, self.first or self.likeliest))

    def end_before(self, release: Version) -> bool:
        return self.last is not None and self.last < release

    def may_predate(self, release: Version) -> bool:
        """Whether the code is known to be old, and nothing in it is as young as the release."""
        return self.last is not None and (self.first is None or self.first < release)

    def start_before(self, release: Version) -> bool:
        return self.suggestion is not None and self.suggestion < release


def _is_recent_private(removal: Removal) -> bool:
    """Current code leans on such names too, so they do not show that code is old."""
    return removal.internal and Version(removal.removed or "0") >= _RECENT


def _release_before(release: Version) -> Version:
    if release.micro:
        before = Version(f"{release.major}.{release.minor}.{release.micro - 1}")
        return _release_before(before) if before == _WITHDRAWN else before
    series = release.minor - 1
    return Version(f"0.{series}.{_LAST_OF_SERIES.get(series, 0)}")
