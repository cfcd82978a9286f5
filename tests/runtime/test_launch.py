"""Old launch settings: XLA's flags, Colab's remote TPU, and jaxlib's extension module."""

import os
import re
import socket

import jax
import jaxlib.version
import pytest
from packaging.version import Version

import compat
from compat._catalog.xla_flags import REMOVED_FLAGS
from compat._runtime.devices import flags_in_force

ONE_THREAD = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
OLD_GPU_FLAGS = "--xla_gpu_enable_async_collectives=true --xla_gpu_deterministic_reductions"
COUNT_DEVICES = "import jax\n{}\nprint(jax.device_count(), jax.numpy.ones(2).sum())\n"


@pytest.mark.parametrize(
    "text, flags",
    [
        (ONE_THREAD, ["--xla_cpu_multi_thread_eigen=false"]),
        ('  --a\n--b=\'c d\' --e="f \\" g" ', ["--a", "--b='c d'", '--e="f \\" g"']),
        ("--a word --b", ["--a"]),
        ("word --a", []),
    ],
)
def test_flags_are_read_as_xla_reads_them(monkeypatch, text, flags):
    monkeypatch.setenv("XLA_FLAGS", text)
    assert flags_in_force() == flags


def test_flags_may_be_in_a_file(monkeypatch, write):
    monkeypatch.setenv("XLA_FLAGS", str(write("flags", "--a=1\n--b\n")))
    assert flags_in_force() == ["--a=1", "--b"]


def test_devices_survive_a_bare_word_and_removed_flags(run, write):
    script = write("main.py", COUNT_DEVICES.format(""))
    result = run("--devices", 8, script, XLA_FLAGS=f"{OLD_GPU_FLAGS} {ONE_THREAD}")
    assert result.stdout == "8 2.0\n"
    assert result.stderr.count("left out of XLA_FLAGS") == 1 and OLD_GPU_FLAGS in result.stderr


def test_so_they_do_if_the_script_sets_them_after_importing_jax(run, write):
    assignment = f"import os; os.environ['XLA_FLAGS'] = '{OLD_GPU_FLAGS} {ONE_THREAD}'"
    result = run("--devices", 8, write("main.py", COUNT_DEVICES.format(assignment)))
    assert result.stdout == "8 2.0\n"


def test_only_flags_that_xla_refuses_are_dropped(python):
    installed = Version(jaxlib.version.__version__)
    gone = " ".join(names for last, names in REMOVED_FLAGS.items() if Version(last) < installed)
    flags = " ".join(f"--{name}=1" for name in gone.split())
    program = "import resource as r; r.setrlimit(r.RLIMIT_CORE, (0, 0)); import jax; jax.devices()"
    refused = re.search(
        "Unknown flags? in XLA_FLAGS: (.*)", python("-c", program, XLA_FLAGS=flags).stderr
    )
    assert refused[1].split() == flags.split()


def test_uninstall_gives_the_flags_back(monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", given := f"--xla_dump_to=here {OLD_GPU_FLAGS}")
    with compat.install():
        assert os.environ["XLA_FLAGS"] == "--xla_dump_to=here"
    assert os.environ["XLA_FLAGS"] == given


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield f"grpc://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(BlockingIOError):  # nobody has called
            server.accept()


COLAB = """
config.FLAGS.jax_backend_target = "{0}"
config.FLAGS.jax_xla_backend = "tpu_driver"
config.update("jax_backend_target", "{0}")
"""
SET_UPS = {
    "config": "from jax.config import config" + COLAB,
    "absl": "import sys; sys.argv += ['--jax_xla_backend=tpu_driver', '--jax_backend_target={0}']\n"
    "jax.config.parse_flags_with_absl()",
    "address alone": "jax.config.update('jax_backend_target', '{0}')",
}


@pytest.mark.parametrize("set_up", SET_UPS.values(), ids=SET_UPS)
@pytest.mark.slow
def test_address_of_a_colab_tpu_is_not_called(run, write, listener, set_up):
    script = write("main.py", COUNT_DEVICES.format(set_up.format(listener)))
    assert run(script, JAX_PLATFORMS="").stdout.endswith(" 2.0\n")


def test_a_required_flag_may_be_defined_before_jax_parses_its_own(run, write):
    program = """
        import jax
        from absl import flags
        flags.DEFINE_string("folder", None, "")
        flags.mark_flag_as_required("folder")
        jax.config.parse_flags_with_absl()
        print(flags.FLAGS.folder)
        """
    assert run(write("main.py", program), "--folder", "here").stdout == "here\n"  # as on 0.2.12


def test_nor_is_it_by_fixed_code(python, listener):
    program = COUNT_DEVICES.format("from compat.legacy import config" + COLAB.format(listener))
    assert python("-c", program, JAX_PLATFORMS="").stdout.endswith(" 2.0\n")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("module", ["jaxlib.xla_extension", "jax.lib.xla_extension"])
def test_classes_of_the_extension_module_tell_their_instances(installed, module):
    found = {}
    exec(f"from {module} import CompiledFunction, CpuDevice, Device, GpuDevice, TpuDevice", found)
    is_a = lambda value: {name for name in list(found)[1:] if isinstance(value, found[name])}
    assert is_a(jax.devices()[0]) == {"Device", "CpuDevice"}
    assert is_a(jax.jit(abs)) == {"CompiledFunction"}
