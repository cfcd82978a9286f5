"""The examples in the docs run, the generated pages are current, and links and paths exist."""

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


README = PAGES[ROOT / "README.md"]


def test_the_readme_has_no_relative_link_for_pypi_to_break():
    assert re.findall(r"\]\((?!https://).*?\)", README) == []


def test_the_readme_and_the_index_name_every_page():
    pages = {path.name for path in PAGES if path.parent.name == "docs"}
    assert set(re.findall(r"`docs/([\w-]+\.md)`", README)) == pages
    assert set(re.findall(r"\(([\w-]+\.md)\)", PAGES[ROOT / "docs/index.md"])) == pages - {
        "index.md"
    }


def test_the_example_in_the_readme_prints_what_it_shows(capsys):
    (diff,) = re.findall(r"```diff\n(.*?)```", README, re.S)
    exec("".join(re.findall(r"^[+ ](.*\n)", diff, re.M)), {})
    assert capsys.readouterr().out == diff.rpartition("# ")[2]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda path: path.name)
def test_paths_in_the_repository_exist(page):
    folders = "compat|tests|tools|docs|benchmarks|legacy_examples"
    paths = re.findall(rf"(?:[` ]|\$COMPAT/)((?:{folders})/[\w./-]*\w)", PAGES[page])
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_files_that_the_development_page_traces_exist():
    files = [*ROOT.glob("*.py"), *ROOT.glob("compat/**/*.py"), *ROOT.glob("tests/**/*.py")]
    named = re.findall(r"`([\w/]+\.py)`", PAGES[ROOT / "docs/development.md"])
    assert [name for name in named if not any(file.match(name) for file in files)] == []
