"""What a run of `port` has found and done."""

from dataclasses import dataclass, field
from pathlib import Path

from ..verify.recording import Recording
from ..verify.verdict import Outcome, Verdict
from .facts import MapUse
from .leftovers import Item, item_at
from .libraries import Library
from .request import Request
from .sources import Source, shown


@dataclass
class Result:
    request: Request
    #: Of the run under the runner.
    recording: Recording
    maps: list[MapUse]
    #: By run, and then by whether they were in a watched call.
    compilations: dict[str, dict[str, int]]
    module: Path | None = None
    #: None if the program needs no helpers.
    module_text: bytes | None = None
    #: Those that the edits change.
    sources: list[Source] = field(default_factory=list)
    is_written: bool = False
    #: Of the ported program without jax-compat, and under the runner if that did not pass.
    outcome: Outcome | None = None
    aided: Outcome | None = None
    edited: list[Item] = field(default_factory=list)
    left: list[Item] = field(default_factory=list)
    #: The first call of each other function whose behaviour has changed.
    other_changes: list[Item] = field(default_factory=list)
    #: The repository's files that use JAX, and that the program does not seem to.
    unedited: list[Path] = field(default_factory=list)
    libraries: list[Library] = field(default_factory=list)
    errors: dict[Path, str] = field(default_factory=dict)

    @property
    def has_passed(self) -> bool:
        """A program that fails is compared as far as it came."""
        verdict = self.outcome and self.outcome.verdict
        return bool(verdict and (not verdict.exit_code or verdict is Verdict.OLD_FAILED))

    @property
    def failure(self) -> str | None:
        """The traceback without jax-compat, which may be empty. None if the check has passed."""
        return None if self.has_passed or not self.outcome else self.outcome.findings.new.error

    def place_of(self, use: MapUse) -> Item:
        """As the user will find it, in a file that may have been edited."""
        for source in (each for each in self.sources if each.path == use.file):
            return item_at(source, *source.place_of(use.line), "", self.is_written, False)
        return Item(shown(use.file), None, use.line, "")

    def verdict_of(self, use: MapUse, outcome: Outcome | None = None) -> str:
        """The word "same", or why the map is not ported. By default, of the last run."""
        if use.problem and not self.request.edits:
            return use.problem
        outcome = outcome or self.aided or self.outcome
        if not outcome:
            return "nothing was compared"
        # A recording of another run may have other lines, so the calls go by their number.
        own = {c.number for c in self.recording.calls if (c.kind, c.made_at) in use.within}
        pairs = [pair for pair in outcome.findings.pairs if pair.old.number in own]
        if outcome.old is not self.recording:
            titles = {call.title for call in self.recording.calls if call.number in own}
            own = {call.number for call in outcome.old.calls if call.title in titles}
            pairs = [pair for pair in outcome.findings.pairs if pair.old.number in own]
        if not own:
            return "it was called only with abstract values, as under eval_shape"
        for pair in pairs:
            if (first := pair.judgement.first) and not first.is_input:
                gap = first.gap
                return f"its port differs: {first.path} {gap.where} is {gap.new}, and was {gap.old}"
        return "same" if len(pairs) == len(own) else "the check did not reach all its calls"

    @property
    def exit_code(self) -> int:
        if not self.outcome:
            return 2
        is_whole = all(self.verdict_of(use) == "same" for use in self.maps)
        if not (self.has_passed and is_whole) or (self.errors and self.request.edits):
            return 1
        return 2 if self.recording.end == "failed" else 0
