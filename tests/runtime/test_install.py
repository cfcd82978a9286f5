"""`install` and `uninstall`."""

import pickle
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import compat
from compat._runtime.registry import PATCHES

# jax.random.split(jax.random.PRNGKey(0))[0] under 0.2.12, and under 0.5.3.
OLD_KEY, NEW_KEY = [4146024105, 967050713], [1797259609, 2579123966]


def first_key():
    return jax.random.split(jax.random.PRNGKey(0))[0].tolist()


def state_of_jax():
    array_type = type(jnp.ones(1))  # first, because some releases import modules to make it
    modules = {name for patch in PATCHES.values() for name in patch.modules.split()} - {"builtins"}
    owners = [sys.modules[name] for name in sorted(modules) if name in sys.modules]
    owners += [jax.config, type(jax.config), array_type, jax.Device, jax.ShapeDtypeStruct]
    owners += [jax.sharding.PartitionSpec, jax.core.Tracer, jax.core.ShapedArray]
    return (
        {id(owner): dict(vars(owner)) for owner in owners},
        jax.config.values,
        list(sys.meta_path),
    )


def use_old_names():
    from jax.config import config
    from jax.experimental import maps

    config.update("jax_parallel_functions_output_gda", True)
    return maps.xmap, jax.tree_multimap, jax.linear_util


def test_uninstall_puts_everything_back():
    with compat.install():
        use_old_names()  # loads whatever is loaded for good
    before = state_of_jax()
    compat.install()
    compat.install()
    assert not jax.config.jax_parallel_functions_output_gda
    use_old_names()
    compat.uninstall()
    compat.uninstall()
    assert state_of_jax() == before
    with pytest.raises(ImportError):
        use_old_names()


def test_version_chooses_the_random_stream_and_blocks_nest():
    native = first_key()
    with compat.install("0.2.12"):
        assert first_key() == OLD_KEY
        with compat.install(version="0.5.3"):
            assert first_key() == NEW_KEY
            compat.install()
            assert first_key() == NEW_KEY
        assert first_key() == OLD_KEY and jax.tree_multimap
    assert first_key() == native


def test_bad_version_changes_nothing():
    with pytest.raises(ValueError, match="'latest' is not a JAX release"):
        compat.install("latest")
    assert not hasattr(jax, "tree_multimap")


def test_before_jax_it_imports_nothing_and_later_no_optional_library(python):
    result = python(
        "-c",
        "import sys, compat; compat.install(); print('jax' in sys.modules, 'numpy' in sys.modules);"
        "import jax.config; from jax.experimental.maps import xmap; jax.tree_map;"
        "print(jax.config.jax_array, {'optax', 'chex', 'flax', 'haiku'} & {*sys.modules})",
    )
    assert result.stdout == "False False\nFalse set()\n", result.stderr


def test_notebook_extension(python):
    pytest.importorskip("IPython")
    result = python(
        "-c",
        "from IPython import InteractiveShell; run = InteractiveShell.instance().run_cell;"
        "run('%load_ext compat'); run('import jax; print(jax.tree_multimap(max, [1], [2]))')",
        IPYTHONDIR="ipython",
    )
    assert result.stdout == "[2]\n"


def test_modern_code_gives_the_same_results():
    def program():
        x = jnp.clip(jnp.arange(6.0).reshape(2, 3), min=1)
        loss = lambda x: jnp.sum(
            jax.nn.softmax(jnp.einsum("ij,kj", x, x) / 9)[0], where=x[:, 0] > 1
        )
        weights = jax.nn.initializers.he_normal()(jax.random.key(0, impl="rbg"), (2, 3))
        return jax.jit(jax.grad(loss))(x + weights), jax.tree.map(jnp.vstack, [x, None])

    with compat.install("0.3.17"):
        found = program()
        with pytest.raises(ValueError, match="None"):
            jax.tree.map(max, [None], [1])
    jax.tree.map(np.testing.assert_array_equal, found, program())


def test_names_that_jax_still_serves_are_left_alone():
    kept = lambda: (jax.vmap, jax.sharding.Mesh, jax.sharding.PartitionSpec, jax.host_id, jnp.dot)
    before = kept()
    with compat.install():
        assert kept() == before


def test_wrapped_functions_can_be_pickled(installed):
    for function in (jax.jit, jax.grad, jnp.einsum, jax.nn.softmax, jax.ops.index_update):
        assert pickle.loads(pickle.dumps(function)) is function


def test_star_import_from_a_removed_module(installed):
    namespace = {}
    exec("from jax.experimental.stax import *; from jax.experimental.maps import *", namespace)
    assert namespace["xmap"] is compat.xmap and callable(namespace["Dense"])


@pytest.mark.parametrize(
    "statement",
    [
        "from jax import mask as lost",
        "from jax.experimental import loops as lost",
        "import jax.experimental.loops as lost",
        "import jax\nlost = jax.mask",
    ],
)
def test_merely_importing_a_lost_name_warns_and_using_it_fails(statement, installed, write):
    file, namespace = write("old.py", statement), {}
    with pytest.warns(UserWarning, match="removed in JAX 0.3.16"):
        exec(compile(statement, file, "exec"), namespace)
    with pytest.raises(AttributeError, match=r"removed in JAX 0\.3\.16"):
        namespace["lost"].Scope()
    if "mask" in statement:
        with pytest.raises(NotImplementedError, match=r"jax\.numpy\.where"):
            namespace["lost"](print)


def test_probing_for_a_lost_name_finds_nothing(installed):
    assert not hasattr(jax, "mask")
    with pytest.raises(ModuleNotFoundError, match="fori_loop"):
        import jax.experimental.loops as _  # noqa: F401
