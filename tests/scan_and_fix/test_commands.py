"""What `scan` and `fix` print and return."""

import io
import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.version import Version

from compat._commands.scan_and_fix.rules import Rule

OLD = "import jax\njax.soft_pmap(f)\n"
NEW = "import jax\nimport compat\ncompat.soft_pmap(f)\n"
MIXED = "import jax.numpy as jnp\njnp.clip(x, a_min=0)\njnp.DeviceArray\n"


def test_scan_text(cli):
    Path("old.py").write_text(OLD)
    result = cli("scan", "old.py")
    assert result.code == 1
    assert result.out.splitlines() == [
        "old.py:2:1: JC102 jax.soft_pmap was removed in JAX 0.3.18; use compat.soft_pmap [fix]",
        "",
        "1 finding in 1 of 1 file: 1 for `jax-compat fix`.",
        "The source does not show everything: `jax-compat run --report` lists the patches in use.",
        "The code fits JAX up to 0.3.17. Try: jax-compat run --as 0.3.17 SCRIPT",
    ]
    assert Path("old.py").read_text() == OLD


def test_scan_takes_the_release_that_setup_recorded(cli, scanned, monkeypatch, tmp_path):
    source = "import jax\nkey = jax.random.PRNGKey(0)\n"
    assert scanned(source) == []
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    Path("jax-compat.json").write_text('{"as": "0.3.17"}')
    assert [code for _, code, _ in scanned(source)] == ["JC201"]
    assert scanned(source, "--as=0.6.0") == []
    Path("jax-compat.json").write_text("{")
    result = cli("scan", "old.py")
    assert result.code == 2 and "jax-compat.json should hold the JAX release" in result.err


def test_scan_json(cli):
    Path("old.py").write_text(OLD)
    report = json.loads(cli("scan", "old.py", "gone.py", "--output-format", "json").out)
    (finding,) = report["findings"]
    assert (finding["removed_in"], finding["replacement"]) == ("0.3.18", "compat.soft_pmap")
    assert [error["filename"] for error in report["errors"]] == ["gone.py"]


@pytest.mark.parametrize(
    ("source", "releases"),
    [
        ("jax.experimental.maps.mesh, jax.experimental.PartitionSpec", ["0.2.8", "0.3.7", "0.3.7"]),
        ("jax.sharding.PositionalSharding", ["0.3.24", "0.6.2", "0.3.25"]),
        ("jax.soft_pmap, jax.sharding.PositionalSharding", ["0.3.24", "0.3.17", "0.3.17"]),
        ("optax.additive_weight_decay", [None, None, None]),
        ("jax.soft_pmap, optax.adam(1); opt_state[0] = fresh", [None, "0.2.25", "0.2.25"]),
    ],
)
def test_range_of_releases(cli, source, releases):
    Path("old.py").write_text(source)
    report = json.loads(cli("scan", ".", "--output-format", "json").out)
    assert list(report["releases"].values()) == releases


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        ("--select JC103", ["JC103"]),
        ("--ignore jc103,JC2", ["JC102"]),
        ("--select JC102 --ignore JC1", ["JC102"]),
        ("--select JC1 --ignore JC1", []),
    ],
)
def test_select_and_ignore(scanned, options, codes):
    assert [code for _, code, _ in scanned(MIXED, *options.split())] == codes


def test_fix_applies_only_the_selected_rules(fixed):
    assert fixed(MIXED, "--select", "JC103") == MIXED.replace("a_min", "min")


def test_unknown_rule(cli):
    result = cli("scan", ".", "--select", "JC999")
    assert result.code == 2
    assert "no rule matches 'JC999'" in result.err


def test_suppression(scanned):
    assert scanned(MIXED + "# jax-compat: ignore-file[JC102]") == [(2, "JC103", "fix")]
    assert scanned("from jax.experimental import maps  # jax-compat: ignore\nmaps.xmap") == []
    assert scanned("jax.soft_pmap, '# jax-compat: ignore'") == [(1, "JC102", "fix")]


def test_silent_changes(scanned):
    source = (
        "from jax.experimental.pjit import pjit\n"
        "key = jax.random.PRNGKey(0)\n"
        "batch = 8 // jax.process_count()\n"
        "pjit(f, in_axis_resources=(P(None, 'x'), None))\n"
        "pjit(f, P(None, 'x'))\n"
    )
    assert scanned(source, "--select", "JC2") == [
        (2, "JC201", "runner"),
        (3, "JC203", "fix"),
        (4, "JC202", "fix"),
    ]
    chosen = source + "jax.config.update('jax_threefry_partitionable', False)"
    assert scanned(chosen, "--select", "JC201") == []


def test_one_file_shows_the_age_of_another(cli):
    Path("model.py").write_text(OLD)
    Path("train.py").write_text("import jax\njax.random.PRNGKey(0)")
    result = cli("fix", ".")
    assert result.code == 0
    assert "train.py:2:1: JC201" in result.out
    assert "train.py:2:1: JC201" in cli("scan", ".").out


@pytest.mark.parametrize("option", ["--check", "--diff"])
def test_previews_write_nothing(cli, option):
    Path("old.py").write_text(OLD)
    Path("new.py").write_text(NEW)
    assert (cli("fix", option, "old.py").code, cli("fix", option, "new.py").code) == (1, 0)
    assert Path("old.py").read_text() == OLD


def test_diff_lists_the_rest_apart(cli):
    Path("old.py").write_text(OLD + "jax.mask\n")
    result = cli("fix", "--diff", "old.py")
    assert "jax.mask was removed" in result.err
    assert result.out.startswith("--- old.py\n")


@pytest.mark.parametrize(("source", "printed", "code"), [(OLD, NEW, 0), ("x = (", "x = (", 2)])
def test_fix_as_a_filter(cli, monkeypatch, source, printed, code):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(source.encode())))
    result = cli("fix", "-")
    assert (result.out, result.code) == (printed, code)


@pytest.mark.parametrize(
    ("rival", "warns"),
    [("compat.py", True), ("compat/__init__.py", True), ("package/compat.py", False)],
)
def test_warning_of_a_rival_compat_module(cli, rival, warns):
    for name in (rival, "package/__init__.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    Path("package/old.py").write_text(OLD)
    result = cli("fix", "package")
    assert (f"JC301 {rival} would hide" in result.out, result.code) == (warns, int(warns))


def test_progress_shows_only_on_a_terminal(cli, monkeypatch):
    for number in range(30):
        Path(f"{number}.py").touch()
    assert cli("scan", ".").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "\r29/30 files" in cli("scan", ".").err


def test_without_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "libcst", None)
    result = cli("scan", ".")
    assert result.code == 2
    assert (
        result.err == 'jax-compat scan needs the migrate extra: pip install "jax-compat[migrate]"\n'
    )


def test_neither_jax_nor_the_code_is_run(tmp_path):
    (tmp_path / "old.py").write_text(OLD + "open('ran', 'w')")
    program = (
        "import sys; sys.modules['jax'] = sys.modules['numpy'] = None\n"
        "from compat._commands import main; sys.exit(main(['fix', '.']))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["old.py"]
    assert (tmp_path / "old.py").read_text().startswith(NEW)


@pytest.mark.skipif(Version(version("jax")) < Version("0.12"), reason="their releases are old, too")
@pytest.mark.parametrize("library", ["flax", "optax"])
def test_current_libraries_are_clean(cli, library):
    result = cli("scan", str(Path(pytest.importorskip(library).__file__).parent))
    # Flax 0.12.12 really does use this name, which JAX 0.12.2 has dropped.
    findings = re.findall(r": JC\d+ (\S+)", result.out)
    assert result.code != 2 and {*findings} <= {"jax._src.tree_util._registry"}, result.out


def test_manual_lists_every_rule():
    manual = (Path(__file__).parents[2] / "docs" / "scan-and-fix.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| (JC\d+) ", manual, re.M) == [rule.code for rule in Rule]
