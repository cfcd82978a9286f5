"""`jax-compat verify`, against a recording of the real 0.3.17, or with this JAX as the old one."""

import json
import os
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import jax
import numpy as np
import pytest

from compat._commands import main
from compat._commands.verify import coverage, processes
from compat._commands.verify.recording import read_recording
from compat._commands.verify.verification import verify as verify_program
from compat._commands.verify.working_copy import Workplace
from compat._runtime.program import UserProgram

STORED = Path(__file__).parent / "stored"
AGAINST = "--against", "version-1.jsonl"
THIS_PYTHON = "--old-python", sys.executable
PREAMBLE = "import sys, jax, numpy as np\nis_old = '_jax_compat' not in sys.modules\n"


@pytest.fixture
def verify(capfd):
    def verify(*arguments):
        code = main(["verify", "--output-format=json", *arguments])
        report = json.loads(capfd.readouterr().out)
        assert report["exit_code"] == code
        return report

    return verify


@pytest.fixture
def stored(monkeypatch):
    monkeypatch.chdir(STORED)


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def script(text):
        Path("script.py").write_text(PREAMBLE + textwrap.dedent(text))
        return "script.py"

    return script


def line_of(text):
    lines = (STORED / "program.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.slow
def test_the_line_of_a_gradient_outside_an_xmap_is_named(verify, stored):
    report = verify(*AGAINST, "--no-repeat", "program.py")
    first, (match,) = report["first_difference"], report["matches"]
    assert (report["exit_code"], report["calls"]["agreeing"], report["as"]) == (1, 6, "0.3.17")
    assert (first["call"], first["line"]) == (7, line_of("gradient(np"))
    assert (first["inputs_differ"], first["old"], first["new"], first["factor"]) == (
        False,
        24,
        6,
        4,
    )
    assert match["row"] == "Gradients taken outside a map"
    assert match["site"] == f"program.py:{line_of('jax.grad')}"


@pytest.mark.slow
def test_calls_stops_an_endless_program(capfd, stored):
    assert main(["verify", *AGAINST, "--calls=6", "program.py", "endless"]) == 0
    printed = capfd.readouterr().out
    assert "6 of 6 calls and 24 of 24 values agree" in printed and "stopped after 6" in printed
    assert "This recording is of version 1" in printed


def test_real_differences_from_an_old_release_are_all_found(stored, tmp_path):
    old, program = (
        read_recording(Path("differing.recording")),
        UserProgram(("differing.py",), False, 8),
    )
    found = processes.run_in_lockstep(
        program, processes.Watching("0.3.17"), old, Workplace(tmp_path)
    )
    firsts = {pair.old.function: pair.judgement.first for pair in found.pairs}
    assert [*firsts] == ["table", "bfloat16_data", "under_scan"]
    assert all(not first.is_input and first.gap.excess > 100 for first in firsts.values())
    assert firsts["table"].gap.where.startswith("[0, 299, ")


@pytest.mark.slow
def test_adam_and_mixed_precision_raise_no_false_alarm(verify, stored):
    report = verify("--against=honest.recording", "--devices=2", "honest.py")
    assert (report["verdict"], report["calls"]["agreeing"]) == ("same", 6)


@pytest.mark.slow
def test_no_run_resumes_from_anothers_checkpoint_and_unwatched_lines_are_named(verify, script):
    program = script("""
        w = np.load("w.npy")
        w = jax.lax.while_loop(lambda w: w < 9, lambda w: 2 * w, w)
        w = jax.lax.cond(True, abs, abs, jax.lax.fori_loop(0, 2, lambda i, w: w + i, w))
        np.save("w.npy", jax.numpy.sin(w))
        heard = []
        step = lambda w: jax.debug.callback(heard.append, w) or (w - 13) * (1 + 1e-4 * is_old)
        jax.jit(step)(np.float32([13.01]))
        jax.effects_barrier()
        assert len(heard) == 1
    """)
    np.save("w.npy", 1.5)
    report = verify(*THIS_PYTHON, program)
    assert (report["verdict"], report["calls"]["compared"]) == ("same", 4)
    assert report["coverage"]["unwatched_lines"] == ["script.py:7"]
    assert np.load("w.npy") == 1.5 and sorted(os.listdir()) == ["script.py", "w.npy"]


@pytest.mark.slow
def test_each_process_of_a_job_that_the_program_starts_is_compared(verify, script):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    program = script(f"""
        if len(sys.argv) == 1:
            import subprocess
            children = [subprocess.Popen([sys.executable, __file__, n]) for n in "01"]
            sys.exit(max(child.wait() for child in children))
        jax.config.update("jax_cpu_collectives_implementation", "gloo")
        jax.distributed.initialize("127.0.0.1:{port}", 2, int(sys.argv[1]))
        assert jax.device_count() == 4
        mesh = jax.sharding.Mesh(np.array(jax.devices()), ("i",))
        sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("i"))
        x = jax.make_array_from_callback((4,), sharding, np.float32([.1, .2, .3, .4]).__getitem__)
        step = jax.jit(lambda x, y: x + x.sum() + y * (not is_old), out_shardings=sharding)
        step(step(x, np.float32([0, 0, 0, 1])), np.zeros(4, "float32"))
    """)
    report = verify(*THIS_PYTHON, "--devices=2", "--no-repeat", program)
    assert report["calls"] == {"compared": 4, "agreeing": 3, "left_out": 0}
    assert report["first_difference"]["absolute_error"] == pytest.approx(1)


@pytest.mark.slow
def test_a_run_without_the_runner_is_held_against_one_under_it(script, tmp_path_factory):
    script("""
        if len(sys.argv) == 1:
            jax.soft_pmap(lambda x: x - jax.lax.pmean(x, "i"), "i")(np.arange(4.0))
        else:
            assert not {"compat", "_jax_compat"} & {*sys.modules}
            open("../new_out.txt", "w")
            jax.jit(lambda x: x - x.mean())(np.arange(4.0))
    """)
    workplace = Workplace(tmp_path_factory.mktemp("scratch"))
    old, new = (UserProgram(("script.py", *more), False, 2) for more in ((), ("ported",)))
    file = workplace.scratch / "recording"
    recording = processes.record_today(old, processes.Watching("0.3.17"), file, None, workplace)
    how = processes.Watching(None, pair_by="function")
    outcome = verify_program(new, recording, how, workplace, may_repeat=False)
    assert outcome.verdict.name == "SAME"
    assert "discarded: ../new_out.txt" in next(coverage.notes(outcome))  # which `port` prints too


@pytest.mark.slow
def test_a_notebook_runs_as_its_cells(verify, script):
    cells = [
        f"!pip install jax==0.3.17\n{PREAMBLE}import jax.tools.colab_tpu",
        "jax.tools.colab_tpu.setup_tpu()\n%time x = jax.pmap(lambda x: x + is_old)(np.ones(2))",
        "%env MODE=fast",
    ]
    notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    Path("old.ipynb").write_text(json.dumps(notebook))
    report = verify(*THIS_PYTHON, "--as=0.3.17", "--devices=2", "--no-repeat", "old.ipynb")
    first = report["first_difference"]
    assert (first["file"], first["line"], first["old"]) == ("old.ipynb:cell 2", 2, 2)
    assert report["notes"][0].endswith("the program may need them: cell 3:1.")


@pytest.mark.slow
def test_a_summary_of_version_1_shows_a_changed_element(verify, stored):
    report = verify(*AGAINST, "--calls=4", "--no-repeat", "program.py", "element")
    first = report["first_difference"]
    assert (first["call"], first["path"], first["inputs_differ"]) == (4, "args[0]", True)


def test_a_crash_of_the_old_side_leaves_what_came_before(verify, script):
    program = script("""
        jax.jit(abs)(1.0)
        if is_old:
            raise RuntimeError("UNIMPLEMENTED: AllReduce for computation")
        jax.jit(abs)(2.0)
    """)
    report = verify(*THIS_PYTHON, program)
    assert (report["verdict"], report["exit_code"]) == ("old_failed", 2)
    assert report["calls"] == {"compared": 1, "agreeing": 1, "left_out": 0}
    assert "cannot all-reduce bfloat16" in report["old"]["explanation"]


@pytest.mark.slow
def test_a_crash_under_the_runner_is_a_difference(verify, script):
    report = verify(*THIS_PYTHON, script("jax.jit(abs)(1.0); is_old or __import__('os')._exit(7)"))
    assert (report["verdict"], report["exit_code"]) == ("runner_failed", 1)
    assert "status 7" in report["new"]["error"]


@pytest.mark.slow
def test_an_unseeded_program_does_not_agree_with_itself(verify, script):
    report = verify(*THIS_PYTHON, script("jax.jit(abs)(np.random.rand(3))"))
    assert (report["verdict"], report["exit_code"]) == ("not_repeatable", 2)


def test_a_program_that_makes_no_call_does_not_pass(verify, script):
    assert verify(*THIS_PYTHON, script(""))["verdict"] == "nothing_compared"


@pytest.mark.slow
def test_a_recording_from_elsewhere_and_a_changed_behaviour(verify, script):
    """The watched functions also pass for the real ones."""
    script("""
        import copy, inspect, jax.numpy as jnp
        class Model:
            @jax.jit
            def double(x): return 2 * x
        assert Model.double.__name__ == "double"
        assert [*inspect.signature(Model.double).parameters] == ["x"]
        copy.deepcopy(Model.double)
        Model.double.lower(1.0).compile()(1.0)
        _, pull_back = jax.vjp(Model.double, 1.0)
        jax.jit(lambda f: f(3.0))(pull_back), pull_back(2.0)
        jax.jit(lambda x: jnp.take(x, 9))(np.ones(2))
    """)
    assert main(["verify", "--save-recorder", "record.py"]) == 0
    subprocess.run([sys.executable, "record.py", "--output=run", "-m", "script"], check=True)
    report = verify("--against=run", "--as=0.3.7", "--no-repeat", "-m", "script")
    first, sites = report["first_difference"], {m["row"]: m["site"] for m in report["matches"]}
    assert (first["call"], first["old"], first["new"]) == (5, "nan", 1)
    assert sites["take-clips"] == f"script.py:{first['line']}"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give a script"),
        (["absent.py"], "cannot open 'absent.py'"),
        (["--old-python=absent", "program.py"], "absent is not a program"),
        (["--against=absent", "program.py"], "cannot read absent"),
        (["--against=program.py", "program.py"], "is not a jax-compat recording"),
        (["--record=version-1.jsonl", "program.py"], "exists already"),
        (["--record=absent/run", "program.py"], "absent/run: No such file"),
        (["--rtol=-1", "program.py"], "is not a non-negative number"),
        (["--calls=0", "program.py"], "is not a positive whole number"),
    ],
)
def test_bad_input(capfd, stored, arguments, words):
    with pytest.raises(SystemExit) as stop:
        main(["verify", *arguments])
    assert stop.value.code == 2 and words in capfd.readouterr().err


@pytest.mark.slow
def test_an_eager_shard_map_is_compared(verify, stored):
    report = verify("--against", "shard-maps.jsonl", "shard_maps.py")
    assert (report["exit_code"], report["calls"]["agreeing"]) == (0, 2)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(jax, "shard_map"), reason="this JAX has the old meaning")
def test_the_gradient_of_todays_shard_map_is_found(verify, stored):
    report = verify("--against", "shard-maps.jsonl", "--as=0.6.2", "--no-repeat", "shard_maps.py")
    first = report["first_difference"]
    assert (report["exit_code"], first["call"]) == (1, 1)
    assert first["new"] == pytest.approx(4 * first["old"])


@pytest.mark.slow
def test_a_recording_that_lacks_shard_map_says_so(verify, stored):
    report = verify("--against", "shard-maps-unwatched.jsonl", "shard_maps.py")
    assert (report["exit_code"], report["calls"]["agreeing"]) == (0, 1)
    assert "did not watch" in report["notes"][0]
