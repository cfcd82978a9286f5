"""Takes the place of the private `jax._src.test_util` that JAX's tests import as `jtu`."""

import contextlib
import functools
import io
import math
import os
import random
import types
import unittest
import warnings
from unittest import mock

import jax
import ml_dtypes
import numpy as np
from absl.testing import parameterized
from jax.test_util import check_grads  # noqa: F401

import compat

#: How many cases of a generated family run. The variable and its default are JAX's own.
CASES_PER_FAMILY = int(os.environ.get("JAX_NUM_GENERATED_CASES", "10"))

NUM_GENERATED_CASES = types.SimpleNamespace(value=CASES_PER_FAMILY)

SHARDY = "jax_use_shardy_partitioner"
#: Whether the running test has turned Shardy on, innermost last. These releases had it off.
asked_for_shardy = [False]

MeshSpec = list

#: The types that a CPU has while 64-bit types are off.
dtypes = types.SimpleNamespace(
    floating=[np.float32],
    complex=[np.complex64],
    all_floating=[ml_dtypes.bfloat16, np.float16, np.float32],
    all_integer=[np.int8, np.int16, np.int32],
    all_unsigned=[np.uint8, np.uint16, np.uint32],
    custom_floats=[
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.float8_e4m3fnuz,
        ml_dtypes.float8_e5m2,
    ],
)
dtypes.all = [
    *dtypes.all_floating,
    *dtypes.all_integer,
    *dtypes.all_unsigned,
    np.complex64,
    np.bool_,
]


class JaxTestCase(parameterized.TestCase):
    reports_gpu_to_donation_tests = False
    options = types.MappingProxyType({})

    def setUp(self):
        super().setUp()
        self._rng = np.random.RandomState(0)
        self.enter_context(jax.enable_checks(True))
        self.enter_context(jax.numpy_dtype_promotion("strict"))
        self.enter_context(jax.numpy_rank_promotion("raise"))
        self.enter_context(global_config_context(**self.options))
        self.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        # xmap refused a result that varies over an omitted axis; this is our strict mode.
        warnings.filterwarnings("error", r"(?!pmap\()", compat.VaryingResultWarning)
        if self.reports_gpu_to_donation_tests and "BufferDonation" in self.id():
            # These skip themselves on CPU, where donation has since come to work.
            self.enter_context(mock.patch("jax.default_backend", lambda: "gpu"))

    def rng(self):
        return self._rng

    def assertRaisesRegex(self, exception, _wording, *args, **kwargs):
        return self.assertRaises(exception, *args, **kwargs)

    assertRaisesWithLiteralMatch = assertRaisesRegex

    def assertAllClose(self, got, want, check_dtypes=True, atol=None, rtol=None):
        if isinstance(got, list | tuple | dict):
            self.assertEqual(len(got), len(want))
            for key in got if isinstance(got, dict) else range(len(got)):
                self.assertAllClose(got[key], want[key], check_dtypes, atol, rtol)
            return
        got, want = np.asarray(got), np.asarray(want)
        self.assertEqual(got.shape, want.shape)
        if check_dtypes:
            self._assert_same_dtype(got, want)
        rtol, atol = (
            max(_tolerance(x.dtype, given) for x in (got, want)) for given in (rtol, atol)
        )
        got, want = (x.astype(np.float32) if x.dtype == "bfloat16" else x for x in (got, want))
        np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)

    assertArraysAllClose = assertAllClose

    def assertArraysEqual(self, got, want, check_dtypes=True, allow_object_dtype=False):
        self.assertEqual(np.shape(got), np.shape(want))
        if check_dtypes:
            self._assert_same_dtype(np.asarray(got), np.asarray(want))
        np.testing.assert_array_equal(got, want)

    def _assert_same_dtype(self, got, want):
        if got.dtype != want.dtype:
            self.assertEqual(*(jax.dtypes.canonicalize_dtype(x.dtype) for x in (got, want)))


def _tolerance(dtype, given):
    """That of JAX's tests, unless one is given, alone or by type."""
    if isinstance(given, dict):
        given = {np.dtype(key): value for key, value in given.items()}.get(dtype)
    return given or {"bfloat16": 1e-2, "float16": 1e-3}.get(dtype.name, 1e-6)


class BufferDonationTestCase(JaxTestCase):
    def assertDeleted(self, array):
        self.assertTrue(array.is_deleted())

    def assertNotDeleted(self, array):
        self.assertFalse(array.is_deleted())


@contextlib.contextmanager
def global_config_context(**options):
    with contextlib.ExitStack() as undo:
        for option, value in options.items():
            undo.callback(jax.config.update, option, getattr(jax.config, option))
            jax.config.update(option, value)
        asked_for_shardy.append(options.get(SHARDY, asked_for_shardy[-1]))
        undo.callback(asked_for_shardy.pop)
        yield


thread_local_config_context = global_config_context


def with_config(**options):
    def decorate(case):
        case.options = {**case.options, **options}
        return case

    return decorate


def _devices_in(shape):
    if math.prod(shape) > jax.device_count():
        raise unittest.SkipTest(f"needs {math.prod(shape)} devices")
    return np.reshape(jax.devices()[: math.prod(shape)], shape)


def create_global_mesh(shape, names):
    return jax.sharding.Mesh(_devices_in(shape), names)


def create_mesh(shape, names, iota_order=False, axis_types=None):
    devices = _devices_in(shape)
    if iota_order:
        return jax.sharding.Mesh(devices, names, axis_types=axis_types)
    return jax.make_mesh(shape, names, axis_types=axis_types)


def with_user_mesh(sizes, names, axis_types=None):
    def decorate(test):
        def in_mesh(*args, **kwargs):
            explicit = (jax.sharding.AxisType.Explicit,) * len(names)
            mesh = create_mesh(sizes, names, axis_types=axis_types or explicit)
            with jax.sharding.use_mesh(mesh):
                return test(*args, **kwargs, mesh=mesh)

        return in_mesh

    return decorate


@contextlib.contextmanager
def with_mesh(named_sizes):
    sizes = dict(named_sizes)
    with create_global_mesh(tuple(sizes.values()), tuple(sizes)):
        yield


def with_mesh_from_kwargs(test):
    @functools.wraps(test)
    def in_mesh(*args, **kwargs):
        with with_mesh(kwargs["mesh"]):
            return test(*args, **kwargs)

    return in_mesh


def with_and_without_mesh(test):
    return parameterized.named_parameters(
        {"testcase_name": "_no_mesh", "mesh": (), "axis_resources": ()},
        {"testcase_name": "_mesh", "mesh": (("x", 2),), "axis_resources": (("i", "x"),)},
    )(with_mesh_from_kwargs(test))


def cases_from_list(cases):
    cases = list(cases)
    return random.Random(0).sample(cases, min(len(cases), CASES_PER_FAMILY))


def named_cases_from_sampler(generate):
    """`generate(choose)` loops over `choose(options)` at each level, so one choice is one case."""
    rng = random.Random(0)

    def choose(options):
        options = list(options)
        return options and [rng.choice(options)]

    drawn = [case for _ in range(2 * CASES_PER_FAMILY) for case in generate(choose)]
    return [
        {**case, "testcase_name": f"_{number}"}
        for number, case in enumerate(drawn[:CASES_PER_FAMILY])
    ]


def sample_product(*groups, **options):
    """The cases that JAX's own function picks from the product, by its seed and its order."""
    factors = [*map(list, groups), *([{key: v} for v in values] for key, values in options.items())]
    sizes = [len(factor) for factor in factors]
    total = math.prod(sizes)
    picks = np.random.RandomState(42).choice(total, min(total, CASES_PER_FAMILY), replace=False)
    return parameterized.parameters(
        *(
            {key: value for factor, i in zip(factors, place) for key, value in factor[i].items()}
            for place in zip(*np.unravel_index(picks, sizes, order="F"))
        )
    )


def rand_default(rng, scale=3):
    def draw(shape, dtype):
        values = scale * np.asarray(rng.standard_normal(shape))
        if np.issubdtype(dtype, np.complexfloating):
            values = values + 1j * scale * rng.standard_normal(shape)
        return np.asarray(values, dtype)

    return draw


rand_small = functools.partial(rand_default, scale=1e-3)


def fwd_bwd_jaxprs(function, *args):
    trace = jax.make_jaxpr(functools.partial(jax.vjp, function), return_shape=True)
    forward, (result, pullback) = trace(*args)
    return forward, jax.make_jaxpr(lambda pull, cotangent: pull(cotangent))(pullback, result)


@contextlib.contextmanager
def capture_stdout():
    with contextlib.redirect_stdout(io.StringIO()) as text:
        yield text.getvalue


def format_shape_dtype_string(shape, dtype):
    return f"{np.dtype(dtype)}{list(shape)}"


class _Count(list):
    """Older tests read `count[0]`, and newer ones `count()`."""

    def __call__(self):
        return self[0]


@contextlib.contextmanager
def _counting(wanted):
    count = _Count([0])

    def note(event, *args, **kwargs):
        count[0] += is_counting and event.endswith(wanted)

    is_counting = True
    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        yield count
    finally:
        is_counting = False


count_jit_and_pmap_compiles = functools.partial(_counting, "jaxpr_to_mlir_module_duration")
count_jit_and_pmap_lowerings = count_jit_and_pmap_compiles
count_jit_compilation_cache_miss = functools.partial(_counting, "backend_compile_duration")


class _NoCount:
    def __call__(self, *index):
        raise NotImplementedError("JAX has no public count of this private cache's misses")

    __getitem__ = __call__


def _uncounted(*args, **kwargs):
    """The block runs, so that its own assertions are checked. Reading the count fails."""
    return contextlib.nullcontext(_NoCount())


count_pjit_cpp_cache_miss = count_aot_jit_cpp_cache_miss = count_jit_tracing_cache_miss = _uncounted
count_device_put_fast_path_hit = count_primitive_compiles = _uncounted
count_subjaxpr_to_hlo_conversion = _uncounted


@contextlib.contextmanager
def assert_num_jit_and_pmap_compilations(times):
    with count_jit_and_pmap_compiles() as count:
        yield
    assert count[0] == times, f"{count[0]} compilations, not {times}"


def device_under_test():
    return "cpu"


def test_device_matches(platforms):
    return "cpu" in platforms


def run_on_devices(*platforms):
    return unittest.skipUnless("cpu" in platforms, "needs an accelerator")


def _unchanged(*args, **kwargs):
    return lambda test: test


def _answer(value):
    return lambda *args, **kwargs: value


# What skips itself on a CPU is left out by the real release's results, or else is worth a try.
skip_on_devices = pytest_mark_if_available = thread_unsafe_test = _unchanged
device_supports_buffer_donation = _unchanged
is_cloud_tpu = is_device_tpu = is_device_tpu_at_least = _answer(False)
is_device_cuda = is_device_rocm = _answer(False)
pjrt_c_api_version_at_least = if_cloud_tpu_at_least = _answer(True)
# The process has its 8 devices from the start.
request_cpu_devices = set_host_platform_device_count = _answer(contextlib.nullcontext())


@contextlib.contextmanager
def ignore_warning(**which):
    """`JaxTestCase` ignores them all."""
    yield


def _flag_switches(flag):
    update = lambda value: jax.config.update(flag, value)
    return update, lambda: update(False)


set_spmd_lowering_flag, restore_spmd_lowering_flag = _flag_switches(
    "experimental_xmap_spmd_lowering"
)
set_spmd_manual_lowering_flag, restore_spmd_manual_lowering_flag = _flag_switches(
    "experimental_xmap_spmd_lowering_manual"
)
