"""A git URL without a commit gets the commit of the repository's day."""

import os
import subprocess
from datetime import datetime, timezone

import pytest

from compat._commands.setup.git_urls import pin_branches
from compat._commands.setup.needs import Wanted
from compat._commands.setup.reading import Need


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder, commits = tmp_path_factory.mktemp("tool"), {}

    def git(*words, year=2020):
        variables = {**os.environ, "GIT_COMMITTER_DATE": f"{year}-01-01T12:00:00Z"}
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words]
        return subprocess.check_output(command, cwd=folder, env=variables, text=True).strip()

    git("init")
    for year in (2020, 2021, 2022):
        git("commit", "--no-gpg-sign", "--allow-empty", "-m", "Work", year=year)
        git("branch", f"until/{year}")
        commits[year] = git("rev-parse", "HEAD")
    git("update-ref", "refs/tags/v2", "HEAD")
    return f"git+{folder.as_uri()}", commits


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ("", "names no commit"),
        ("@until/2022", "names no commit"),
        ("@deleted", "the branch deleted is gone"),
        ("@until/2020", None),
        ("@v2", None),
        ("@0123abc", None),
        ("/no-such-repository", None),
    ],
)
def test_a_branch_is_taken_as_it_was(ending, reason, history, tmp_path):
    address, commits = history
    url = f"{address}{ending}#subdirectory=python"
    wanted = Wanted({"tool": Need("tool", "requirements.txt", url=url)})
    pin_branches(wanted, datetime(2021, 7, 1, tzinfo=timezone.utc), tmp_path, print)
    pinned = f"{address}@{commits[2021]}#subdirectory=python"
    assert wanted.needs["tool"].url == (pinned if reason else url)
    assert [reason in change.reason for change in wanted.changes] == [True] * bool(reason)
