"""Finds the commit that a git URL meant on the repository's day. Its branch has moved on since."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from .needs import Wanted

_URL = re.compile(r"git\+(?P<address>\w+://[^/]*/[^@#]*)(@(?P<ref>[^#]+))?(?P<fragment>#.*)?")
_SECONDS = 300


def pin_branches(wanted: Wanted, date: datetime, scratch: Path, say: Callable[[str], None]) -> None:
    """A URL that git cannot read stays as it is, and uv says what is wrong with it."""
    for need in list(wanted.needs.values()):
        url = _URL.fullmatch(need.url or "")
        if not url or need.source == "--with" or re.fullmatch(r"[0-9a-f]{7,40}", url["ref"] or ""):
            continue
        say(f"reading the history of {need.name}")
        with tempfile.TemporaryDirectory(dir=scratch) as clone:
            _git(clone, "clone", "--bare", "--filter=tree:0", "--", url["address"], ".")
            found = _commit_of_day(clone, url["ref"] or "HEAD", date)
        if found:
            commit, reason = found
            pinned = f"git+{url['address']}@{commit}{url['fragment'] or ''}"
            wanted.change(replace(need, url=url["ref"] or "its URL"), commit[:7], reason)
            wanted.needs[need.name] = replace(need, url=pinned)


def _commit_of_day(clone: str, ref: str, date: datetime) -> tuple[str, str] | None:
    """With the reason. None for a tag or the like, and for a branch that has not moved."""

    def last(branch: str, *options: str) -> str:
        return _git(clone, "rev-list", "-1", "--first-parent", *options, branch, "--")

    if ref.startswith("refs/") or last(f"refs/tags/{ref}"):
        return None
    branch, then = ref if ref == "HEAD" else f"refs/heads/{ref}", f"--before={date.isoformat()}"
    if not (newest := last(branch)):
        reason = f"the branch {ref} is gone, so this is the default branch on that date"
        return (commit, reason) if (commit := last("HEAD", then)) else None
    if (commit := last(branch, then)) and commit != newest:
        return commit, "the URL names no commit, and this is the one of that date"
    return None


def _git(clone: str, *arguments: str) -> str:
    """Empty if it fails."""
    variables = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "GIT_DIR": clone}
    try:
        done = subprocess.run(["git", *arguments], cwd=clone, env=variables, timeout=_SECONDS,
                              stdin=subprocess.DEVNULL, capture_output=True)  # fmt: skip
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()
