"""What old libraries used of JAX and of Python. `nox -s libraries` runs the real libraries."""

import collections
import dataclasses
import inspect
import pickle
import random
import sys
import unittest

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import Primitive
from jax.interpreters import mlir, partial_eval, xla

import compat.legacy

pytestmark = [
    pytest.mark.usefixtures("installed"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]


def as_module(name, expression, **names):
    return eval(expression, {"__name__": name, "jax": jax, **names})


def test_only_flax_finds_a_level_on_a_trace():
    assert as_module("flax.core.tracers", "jax.core.find_top_trace(()).level") == 0
    with pytest.raises(AttributeError, match="no level"):
        as_module("mine", "jax.core.find_top_trace(()).level")


def test_the_stack_of_traces_tells_where_code_runs():
    seen = []

    def look(x):
        state = jax.core.thread_local_state.trace_state
        axes = [(frame.name, frame.size) for frame in state.axis_env]
        seen.append((state.trace_stack.stack[-1].level, jax.core.cur_sublevel().level, axes))
        return x

    look(1)
    jax.vmap(look, axis_name="i")(jnp.ones(3))
    jax.jit(look)(1)
    assert seen[:2] == [(0, 0, []), (1, 0, [("i", 3)])]  # as in JAX 0.3.17
    assert seen[2][1] == 1


def test_the_dynamic_trace_changes_under_jit_alone():
    seen = []

    def look(x):
        seen.append(jax.core.thread_local_state.trace_state.trace_stack.dynamic)
        return x

    jax.vmap(look)(look(jnp.ones(3)))
    jax.jit(lambda x: jax.grad(look)(look(x)))(1.0)
    assert seen[0] is seen[1] is not seen[2] is seen[3]  # as in JAX 0.4.30


def test_references_have_their_earlier_names():
    reference = jax.array_ref(jnp.zeros(2))
    reference[0] = 3.0
    assert isinstance(reference, jax.experimental.MutableArray)
    assert reference[...].tolist() == [3, 0]


def test_a_subclass_of_the_old_hijax_fails_only_when_it_is_used():
    primitive = type("NewVariable", (compat.legacy.hijax.HiPrimitive,), {})("new_variable")
    kind = type("AbstractVariable", (compat.legacy.hijax.MutableHiType,), {})
    for use in (primitive.bind, kind):
        with pytest.raises(NotImplementedError, match="Variable is built on the hijax"):
            use()


def test_eval_context_computes_constants_and_admits_tracers():
    @jax.jit
    def shifted(x):
        with jax.core.eval_context():
            return x + int(jnp.ones(2).sum())

    assert shifted(1) == 3


def test_partial_evaluation_separates_what_is_known():
    from jax import linear_util

    unknown = partial_eval.PartialVal.unknown(jax.core.ShapedArray((2,), jnp.float32))

    def trace(function):
        return partial_eval.trace_to_jaxpr(linear_util.wrap_init(function), [unknown])

    jaxpr, ((shape, _), (no_shape, known)), _ = trace(lambda x: [x * 2, jnp.ones(()) + 2])
    assert (shape.shape, no_shape, known) == ((2,), None, 3)
    with pytest.raises(NotImplementedError, match="units"):
        jax.core.eval_jaxpr(jaxpr, [], jnp.ones(2))
    jaxpr, _, constants = trace(lambda x: [x * 2])
    assert jax.core.eval_jaxpr(jaxpr, constants, jnp.ones(2))[0].tolist() == [2, 2]


def test_key_paths_can_be_registered_after_the_class():
    class Pair:
        def __init__(self, *children):
            self.children = children

    def paths():
        leaves, _ = jax.tree_util.tree_flatten_with_path(Pair(1, 2))
        return [jax.tree_util.keystr(path) for path, _ in leaves]

    jax.tree_util.register_pytree_node(Pair, lambda p: (p.children, None), lambda _, c: Pair(*c))
    assert paths() == ["[<flat index 0>]", "[<flat index 1>]"]
    entries = [jax.tree_util.AttributeKeyPathEntry("a"), jax.tree_util.GetitemKeyPathEntry("b")]
    jax.tree_util.register_keypaths(Pair, lambda _: entries)
    assert paths() == [".a", "['b']"]


def test_the_default_assignment_is_the_order_of_pmap():
    assign = jax.lib.xla_bridge.get_backend().get_default_device_assignment
    rows = jax.pmap(lambda x: x)(jnp.arange(4))
    holders = {shard.data.item(): shard.device for shard in rows.addressable_shards}
    assert assign(4) == [holders[row] for row in range(4)]
    assert assign(2, 2) == [jax.devices()[:2], jax.devices()[2:4]]
    with pytest.raises(ValueError, match="there are 8"):
        assign(9)


def test_a_public_function_is_found_at_its_old_private_path():
    from jax._src.numpy.lax_numpy import _ScalarMeta, isin

    assert isinstance(jnp.float32, _ScalarMeta) and isin(jnp.ones(1), jnp.ones(2)).all()


def test_what_flax_0_10_asks_of_jit_and_the_registry():
    from jax._src.tree_util import _registry

    assert dict in _registry and int not in _registry
    assert jax.jit(abs, abstracted_axes=None)(-2) == 2


def test_a_layout_of_either_meaning():
    from jax.experimental.layout import DeviceLocalLayout, Layout

    sharding = jax.sharding.SingleDeviceSharding(jax.devices()[1])
    for inner in (None, DeviceLocalLayout((0,))):
        placed = jax.device_put(jnp.ones(2), Layout(inner, sharding))
        assert placed.devices() == {jax.devices()[1]}
    if jax.__version_info__ >= (0, 7):
        assert isinstance(Layout((0, 1)), Layout) and Layout((0, 1)).major_to_minor == (0, 1)


def test_a_global_device_array_is_saved_and_restored_with_another_spec(tmp_path):
    pytest.importorskip("tensorstore")
    from jax.experimental import PartitionSpec
    from jax.experimental.gda_serialization import serialization
    from jax.experimental.global_device_array import GlobalDeviceArray

    mesh, values = compat.Mesh(np.array(jax.devices()[:2]), ("x",)), np.arange(8).reshape(4, 2)
    array = GlobalDeviceArray.from_callback((4, 2), mesh, PartitionSpec("x"), values.__getitem__)
    place = lambda: [serialization.get_tensorstore_spec(str(tmp_path))]
    serialization.run_serialization([array], place())
    (found,) = serialization.run_deserialization([mesh], [PartitionSpec(None, "x")], place())
    assert isinstance(found, GlobalDeviceArray)
    assert [shard.data.ravel().tolist() for shard in found.local_shards] == values.T.tolist()


def test_qr_takes_bfloat16():
    matrix = jnp.array([[3, 1], [4, 2]], jnp.bfloat16)
    for found, exact in zip(jnp.linalg.qr(matrix), np.linalg.qr(np.array(matrix, float))):
        assert found.dtype == jnp.bfloat16
        np.testing.assert_allclose(np.array(found, float), exact, rtol=2**-8)


@pytest.fixture
def double():
    primitive = Primitive("double")
    primitive.def_abstract_eval(lambda x: x)
    return primitive


def old_rule(builder, x):
    return jax.lib.xla_client.ops.Add(x, x)


REGISTRATIONS = [
    lambda primitive, rule: xla.translations.__setitem__(primitive, rule),
    lambda primitive, rule: xla.backend_specific_translations["cpu"].__setitem__(primitive, rule),
    lambda primitive, rule: xla.register_translation(primitive, rule, platform="cpu"),
]


@pytest.mark.parametrize("register", REGISTRATIONS)
def test_a_translation_rule_fails_only_when_its_primitive_is_used(register, double):
    register(double, old_rule)
    with pytest.raises(NotImplementedError, match="'double' has only an XLA translation rule"):
        jax.jit(double.bind)(1.0)


@pytest.mark.parametrize("register", REGISTRATIONS)
def test_a_translation_rule_that_is_written_in_jax_works(register, double):
    register(double, xla.lower_fun(lambda x: 2 * x, multiple_results=False))
    assert jax.jit(double.bind)(4.0) == 8


@pytest.mark.parametrize("register", REGISTRATIONS)
def test_a_translation_rule_never_displaces_a_lowering(register, double):
    mlir.register_lowering(double, mlir.lower_fun(lambda x: 2 * x, multiple_results=False))
    register(double, old_rule)
    with pytest.warns(UserWarning, match="keeps its own rule for sin"):
        register(jax.lax.sin_p, old_rule)
    assert jax.jit(lambda x: double.bind(x) + jnp.sin(0 * x))(4.0) == 8
    assert xla.translations[jax.lax.sin_p] is not old_rule


def test_an_unknown_name_says_which_package_wanted_it():
    with pytest.raises(AttributeError, match=r"'no_such'.*which the package old_lib wants"):
        as_module("old_lib.core", "jax.core.no_such")


def test_pythons_suggestion_follows_one_full_stop(run, write):
    script = write("a.py", "import jax; jax.process_indexs()")
    assert "line 1. Did you mean: 'process_index'?" in run(script).stderr


@pytest.mark.parametrize("line", ["import jax.no_such", "from jax.errors import no_such"])
def test_an_unknown_import_says_which_package_wanted_it(line, run, write):
    write("site-packages/old_lib/__init__.py", line)
    script = write("a.py", "import sys; sys.path.append('site-packages'); import old_lib")
    *_, cause, hint = run(script).stderr.splitlines()
    assert "the package old_lib wants" in cause and "later release of old_lib" in cause
    assert hint.endswith("--import old_lib")


def test_old_transformers_takes_a_newer_tokenizers_but_no_older(run, write):
    write("transformers/utils/versions.py", "def require_version(text, hint=None): print(text)")
    script = """
        from transformers.utils.versions import require_version
        for text in ("tokenizers>=0.11.1,!=0.11.3,<0.14", "tokenizers==0.9.4", "tqdm>=4,<5"):
            require_version(text)
        """
    expected = ["tokenizers>=0.11.1,!=0.11.3", "tokenizers>=0.9.4", "tqdm>=4,<5"]
    assert run(write("a.py", script)).stdout.split() == expected


def test_settings_logs_and_plots_keep_their_old_calls(run, write):
    frame = "class DataFrame(dict):\n    def _append(self, other): return {**self, **other}"
    write("pandas.py", f"{frame}\nclass Series: pass")
    write("matplotlib/style.py", "library = {'seaborn-v0_8-dark': 'dark', 'ggplot': 'grey'}")
    write("PIL/Image.py", "LANCZOS = 1")
    script = """
        import matplotlib.style, pandas, PIL.Image, yaml
        print(yaml.load("a: !!python/tuple [1]"), yaml.load("1", Loader=yaml.BaseLoader) == "1")
        print(pandas.DataFrame(a=1).append({"b": 2}), *pandas.DataFrame(a=1).iteritems())
        print(matplotlib.style.library["seaborn-dark"], PIL.Image.ANTIALIAS)
        """
    expected = ["{'a': (1,)} True", "{'a': 1, 'b': 2} ('a', 1)", "dark 1"]
    assert run(write("a.py", script)).stdout.splitlines() == expected


def test_the_extension_module_has_what_was_split_off_from_it():
    compiled = jax.jit(jnp.sin).lower(1.0).compile()
    draw = as_module("mine", "jax.lib.xla_client._xla.hlo_module_to_dot_graph")
    assert "digraph" in draw(compiled.runtime_executable().hlo_modules()[0])


@pytest.mark.parametrize("count", [1, 2])
def test_what_is_reduced_from_a_result_of_pmap_is_a_plain_array(count):
    """As on JAX 0.3.17."""
    result = jax.pmap(jnp.sin)(np.ones((count, 3)))
    arrays = result, result.mean(), result.sum(0), jnp.concatenate(result).max()
    assert [isinstance(x, compat.ShardedDeviceArray) for x in arrays] == [True, False, False, False]


@pytest.mark.parametrize(("first", "copies"), [("substrates.jax", False), ("python", True)])
def test_tfp_copies_signatures_only_for_tensorflow(first, copies, run, write):
    backend = "tensorflow_probability.python.internal.backend.numpy._utils"
    write(backend.replace(".", "/") + ".py", "can_copy_docstring = True")
    of_jax = backend.replace("numpy", "jax")
    write(of_jax.replace(".", "/") + ".py", "can_copy_docstring = True")
    write("tensorflow_probability/substrates/jax.py", "")
    script = f"""
        import tensorflow_probability.{first}, {backend} as a
        import tensorflow_probability.substrates.jax, {of_jax} as b
        print(a.can_copy_docstring, b.can_copy_docstring)
        """
    assert run(write("a.py", script)).stdout == f"{copies} {copies}\n"


def test_old_names_of_python_load_no_jax(run, write):
    write("settings.cfg", "SIZE = 3")
    script = """
        import imp, inspect, sys
        from collections import Mapping
        print(isinstance({}, Mapping), tuple(inspect.getargspec(lambda a, b=1, *c, **d: 0)))
        print(imp.load_source("settings", "settings.cfg").SIZE, "jax" in sys.modules)
        """
    assert run(write("a.py", script)).stdout == "True (['a', 'b'], 'c', 'd', (1,))\n3 False\n"


def test_getargspec_refuses_what_it_cannot_describe():
    with pytest.raises(ValueError, match="keyword-only"):
        inspect.getargspec(lambda *, only: 0)


def test_a_dataclass_takes_the_defaults_that_python_3_10_took():
    @dataclasses.dataclass
    class Inner:
        size: int = 1

    @dataclasses.dataclass
    class Config:
        inner: Inner = Inner()  # noqa: RUF009
        mean: np.ndarray = dataclasses.field(default=np.zeros(2), repr=False)

    assert Config().inner is Config.inner and Config(mean=1).mean == 1
    assert Config().mean.tolist() == [0, 0] and "mean" not in repr(Config())
    with pytest.raises(ValueError, match="mutable default"):
        dataclasses.make_dataclass("Bad", [("items", list, dataclasses.field(default=[]))])


def test_random_takes_whole_floats_and_sets():
    random.seed(0)
    # From Python 3.9.
    assert (random.randint(0, 1e9), random.sample({1, 2, 3}, 2)) == (906691059, [2, 3])
    with pytest.raises((TypeError, ValueError)):
        random.randint(0, 1.5)
    assert random.Random(0).randint(a=0, b=1e9) == 906691059
    assert random.Random().sample({1}, 1) == [1]
    assert inspect.getfullargspec(random.randint).args[-2:] == ["a", "b"]
    assert pickle.loads(pickle.dumps(random.randint))(3, 3) == 3


def test_assertions_have_their_old_aliases():
    with pytest.raises(AssertionError):
        unittest.TestCase().assertEquals(1, 2)


def test_uninstall_takes_the_patches_back():
    compat.uninstall()
    assert not hasattr(collections, "Iterable") and "level" not in vars(jax.core.Trace)
    assert hasattr(unittest.TestCase, "assertEquals") == (sys.version_info < (3, 12))
    assert inspect.ismethod(random.randint)


def test_a_tracer_can_be_a_static_argument():
    """As on JAX 0.4.13."""
    scale = jax.jit(lambda x, factor: x * factor, static_argnums=1)
    twice = jax.jit(lambda x: scale(x, x + 1) + scale(x, x + 2))
    assert (twice(2.0), twice(3.0)) == (2 * 3 + 2 * 4, 3 * 4 + 3 * 5)
    assert jax.jit(jax.grad(scale))(2.0, 3.0) == 3
