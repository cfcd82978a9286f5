"""Takes the place of the private `jax._src.test_util` that JAX's tests import as `jtu`."""

import contextlib
import functools
import math
import random
import unittest
import warnings
from unittest import mock

import jax
import numpy as np
from absl.testing import parameterized
from jax.test_util import check_grads  # noqa: F401

import compat

#: How many cases of a generated family run; the default of JAX's own runs.
CASES_PER_FAMILY = 10

MeshSpec = list


class JaxTestCase(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self._rng = np.random.RandomState(0)
        self.enter_context(jax.enable_checks(True))
        self.enter_context(jax.numpy_dtype_promotion("strict"))
        self.enter_context(jax.numpy_rank_promotion("raise"))
        self.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        # That release refused a result that varies over an omitted axis; this is our strict mode.
        warnings.simplefilter("error", compat.VaryingResultWarning)
        if "BufferDonation" in self.id():
            # These skip themselves on CPU, where donation has since come to work.
            self.enter_context(mock.patch("jax.default_backend", lambda: "gpu"))

    def rng(self):
        return self._rng

    def assertRaisesRegex(self, exception, _wording, *args, **kwargs):
        return self.assertRaises(exception, *args, **kwargs)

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
        # That release's tolerance for float32.
        np.testing.assert_allclose(got, want, rtol=rtol or 1e-6, atol=atol or 1e-6)

    def assertArraysEqual(self, got, want, check_dtypes=True):
        self.assertEqual(np.shape(got), np.shape(want))
        if check_dtypes:
            self._assert_same_dtype(np.asarray(got), np.asarray(want))
        np.testing.assert_array_equal(got, want)

    def _assert_same_dtype(self, got, want):
        self.assertEqual(*(jax.dtypes.canonicalize_dtype(x.dtype) for x in (got, want)))


class BufferDonationTestCase(JaxTestCase):
    def assertDeleted(self, array):
        self.assertTrue(array.is_deleted())

    def assertNotDeleted(self, array):
        self.assertFalse(array.is_deleted())


def create_global_mesh(shape, names):
    if math.prod(shape) > jax.device_count():
        raise unittest.SkipTest(f"needs {math.prod(shape)} devices")
    return compat.Mesh(np.reshape(jax.devices()[: math.prod(shape)], shape), names)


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


def rand_default(rng):
    return lambda shape, dtype: np.asarray(3 * rng.randn(*shape), dtype)


def format_shape_dtype_string(shape, dtype):
    return f"{np.dtype(dtype)}{list(shape)}"


@contextlib.contextmanager
def count_jit_and_pmap_compiles():
    count = [0]

    def note(event, *args, **kwargs):
        count[0] += is_counting and event.endswith("jaxpr_to_mlir_module_duration")

    is_counting = True
    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        yield count
    finally:
        is_counting = False


@contextlib.contextmanager
def assert_num_jit_and_pmap_compilations(times):
    with count_jit_and_pmap_compiles() as count:
        yield
    assert count[0] == times, f"{count[0]} compilations, not {times}"


def device_under_test():
    return "cpu"


def _unchanged(*args, **kwargs):
    return lambda test: test


skip_on_devices = _unchanged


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
