"""The examples in the README and in docs/ run, and the generated page and the links hold."""

import re
import runpy
from pathlib import Path

import pytest

import compat
from compat._commands import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
}
#: The first has tests of its own, the second needs a checkout, and the third shows fragments.
NOT_RUN_HERE = ("MIGRATION.md", "gptj.md", "scan-and-fix.md")
EXAMPLES = {
    path.name: code
    for path, text in sorted(PAGES.items())
    if path.name not in NOT_RUN_HERE and (code := re.findall(r"```python\n(.*?)```", text, re.S))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run_and_their_assertions_hold(page):
    exec("\n".join(EXAMPLES[page]), {})


def test_the_page_of_supported_names_follows_the_table():
    generator = runpy.run_path(str(ROOT / "tools/supported_names.py"))
    assert generator["page"]() == PAGES[ROOT / "docs/supported-names.md"]


def test_the_page_of_changed_behaviour_follows_the_table():
    generator = runpy.run_path(str(ROOT / "tools/changed_behaviour.py"))
    assert generator["page"]() == PAGES[ROOT / "docs/changed-behaviour.md"]


def test_the_table_of_patches_follows_their_records():
    generator = runpy.run_path(str(ROOT / "tools/patch_table.py"))
    assert generator["page"]() == PAGES[ROOT / "docs/patches.md"]


def test_the_table_of_old_libraries_follows_the_results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/downstream/libraries")
    generator = runpy.run_path(str(ROOT / "tests/downstream/libraries/table.py"))
    assert generator["page"]() == PAGES[ROOT / "docs/libraries.md"]


def test_the_api_reference_follows_the_docstrings():
    generator = runpy.run_path(str(ROOT / "tools/api_reference.py"))
    assert [head for _, head, text in generator["entries"]() if not text] == []
    assert generator["page"]() == PAGES[ROOT / "docs/api.md"]


def test_the_command_the_package_and_the_changelog_name_one_version(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["--version"])
    assert (stop.value.code, capsys.readouterr().out) == (0, f"jax-compat {compat.__version__}\n")
    assert re.search(r"^## (.*)", PAGES[ROOT / "CHANGELOG.md"], re.M)[1] == compat.__version__


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(PAGES[target])
