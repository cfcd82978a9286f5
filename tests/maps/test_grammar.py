"""Random bodies from `grammar`, in random layouts and under random transforms, against `vmap`.

COMPAT_PROGRAMS=10000 makes it a long run.
"""

import contextlib
import os
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, assume, given, seed, settings
from hypothesis import strategies as st
from jax import lax
from maps import grammar
from maps.support import make_mesh, option, rand

from compat import SerialLoop, pmap, soft_pmap, xmap

PROGRAMS = int(os.environ.get("COMPAT_PROGRAMS", 100))
BATCH = 50
pytestmark = pytest.mark.timeout(600)

TOLERANCES = {"float32": 1e-3, "float16": 3e-2, "bfloat16": 0.2}
COMING_DEFAULTS = ["jax_remat3", "jax_custom_vjp3", "jax_custom_jvp3", "jax_scan3"]


def gradient(f):
    weights = lambda x: np.linspace([0.5, 1], [1, -1], len(x)).astype(x.dtype)
    return lambda x, w: jax.vjp(f, x, w)[1](weights(x))


def in_scan(f):
    return jax.jit(lambda x, w: lax.map(lambda x: f(x, w), jnp.stack([x, -x])))


def second_order(f):
    return jax.grad(lambda x, w: jnp.sin(gradient(f)(x, w)[1]).sum(), (0, 1))


REVERSE = {"forward_only", "no_derivative", "io"}
#: Each transform, and the terms that JAX does not allow under it.
TRANSFORMS = {
    "none": (lambda f: f, set()),
    "jit": (jax.jit, set()),
    "scan": (in_scan, set()),
    "vmap": (lambda f: lambda x, w: jax.vmap(f, (None, 0))(x, jnp.stack([w, w / 2])), {"effect"}),
    "jvp": (lambda f: lambda *a: jax.jvp(f, a, a), {"reverse_only", "no_derivative", "io"}),
    "grad": (gradient, REVERSE),
    "jit of grad": (lambda f: jax.jit(gradient(f)), REVERSE),
    "grad of jit": (lambda f: gradient(jax.jit(f)), REVERSE),
    "grad of remat": (lambda f: jax.jit(gradient(jax.checkpoint(f))), REVERSE),
    "second order": (lambda f: jax.jit(second_order(f)), REVERSE | {"not_finite"}),
}
DERIVATIVES = list(TRANSFORMS)[4:]


class Case(NamedTuple):
    term: tuple
    transform: str
    name: str
    rows: int
    #: On the mesh x=2, y=2; None for soft_pmap. A number is a serial loop.
    resources: tuple | None
    chunk_size: int | None
    dtype: str
    #: What one input is replaced by.
    special: str | None
    option: str | None
    #: Whether pmap takes soft_pmap's place. Inner maps are then pmaps too, where they fit.
    is_pmap: bool = False


@st.composite
def cases(draw):
    transform = draw(st.sampled_from(list(TRANSFORMS)))
    is_derivative = transform in DERIVATIVES
    resources = draw(st.sampled_from([None, None, None, (), ("x",), ("y", "x"), ("y", 2), (2,)]))
    rows = draw(st.sampled_from([9, 16, 10, 13, 24, 8, 2, 1] if resources is None else [8, 4, 12]))
    chunk_size = None if 2 in (resources or ()) else draw(st.sampled_from([None, None, 1, 2, 3]))
    without = set(TRANSFORMS[transform][1])
    if chunk_size or 2 in (resources or ()):
        without |= {"collective", "sealed"}  # which are refused in a loop
    narrow = ["bfloat16"] if is_derivative else ["bfloat16", "float16"]
    dtype = draw(st.sampled_from(["float32"] * 4 + narrow))
    is_delicate = transform == "second order" or dtype != "float32"
    depth = draw(st.sampled_from([2, 1] if is_delicate else [2, 2, 1, 3]))
    case = Case(
        term=draw(grammar.terms(depth, frozenset(without))),
        transform=transform,
        name=draw(st.sampled_from(["i", "x", "y", "devices"])),
        rows=rows,
        resources=resources,
        chunk_size=chunk_size,
        dtype=dtype,
        special=None if is_derivative else draw(st.sampled_from([None, None, "nan", "inf"])),
        option=draw(st.sampled_from([None] * 8 + COMING_DEFAULTS)),
    )
    if chunk_size is None and resources in (None, ()) and draw(st.booleans()):
        rows = draw(st.sampled_from([2, 4, 8, 3, 1]))
        return case._replace(is_pmap=True, resources=None, rows=rows)
    return case


def with_vmap(case, body):
    return jax.vmap(body, (0, None, 0), axis_name=case.name)


def with_compat(case, body):
    if case.is_pmap:
        return pmap(body, case.name, in_axes=(0, None, 0))
    if case.resources is None:
        return soft_pmap(body, case.name, (0, None, 0), chunk_size=case.chunk_size)
    rows = [case.name, ...]
    resources = tuple(SerialLoop(r) if r == 2 else r for r in case.resources)
    return xmap(body, (rows, {}, rows), rows, {case.name: resources}, chunk_size=case.chunk_size)


def inner_xmap(case):
    is_free = case.resources is not None and "x" not in case.resources
    on = lambda name: {name: "x"} if is_free and name == "inner0" else {}

    def inner(f, name):
        depth = int(name.removeprefix("inner"))
        if case.is_pmap and case.rows * 2 ** (depth + 1) <= jax.device_count():
            return pmap(f, name)
        return xmap(f, [name, ...], [name, ...], on(name))

    return inner


def outcome(case, is_reference):
    """The results, and the side effects."""
    inner = (lambda f, name: jax.vmap(f, axis_name=name)) if is_reference else inner_xmap(case)
    world = grammar.World(case.name, case.rows, inner, [], is_reference)
    state = {"scale": 1}

    def body(x, w, number):
        row = grammar.Row(x, w, number, jnp.bool_(True))
        return grammar.run(world, case.term, row) * state["scale"]

    mapped = (with_vmap if is_reference else with_compat)(case, body)
    f = lambda x, w: mapped(x, w, (jnp if is_reference else np).arange(case.rows, dtype=np.int32))
    x, w = rand(case.rows, 2), np.float32([0.75, -0.5])
    x[-1, 0] = 0
    if case.special:
        x[case.rows // 2, 1] = float(case.special)
    x, w = x.astype(jnp.dtype(case.dtype)), w.astype(jnp.dtype(case.dtype))

    if case.transform == "jit":  # a new jit must see what has changed since an earlier one
        jax.make_jaxpr(lambda x, w: f(x, w))(x, w)
        state["scale"] = 2
    # Once vmap has returned, it cannot give a late rule its name. So the reference is staged last.
    is_gradient = is_reference and "grad" in case.transform
    transformed = gradient(f) if is_gradient else TRANSFORMS[case.transform][0](f)
    results = jax.block_until_ready((jax.jit(transformed) if is_reference else transformed)(x, w))
    jax.effects_barrier()
    return [np.asarray(leaf, np.float32) for leaf in jax.tree.leaves(results)], world.effects


def check(case):
    try:
        want, wanted_effects = outcome(case, is_reference=True)
    except Exception:  # JAX cannot do everything that the grammar can say
        assume(False)
    flag = option(case.option, True) if case.option else contextlib.nullcontext()
    with make_mesh(x=2, y=2) if case.resources is not None else contextlib.nullcontext(), flag:
        got, effects = outcome(case, is_reference=False)
    for a, b in zip(got, want, strict=True):
        scale = np.abs(b[np.isfinite(b)]).max(initial=1)
        np.testing.assert_allclose(a, b, rtol=0, atol=TOLERANCES[case.dtype] * scale)
    if case.transform not in DERIVATIVES:  # which may drop or repeat a print
        assert sorted(effects) == sorted(wanted_effects)


@pytest.mark.parametrize("resources", [(), ("y", "x"), None])
@pytest.mark.parametrize(
    "term",
    [
        ("custom_vjp", 5, ("permute", 2, ("shared", 0))),
        ("linear_solve", 1, ("custom_vjp", 5, ("shared", 0))),
        ("linear_solve", 1, ("custom_vjp", 5, ("permute", 2, ("mapped", 0)))),
    ],
    ids=["permuted", "in a solver", "permuted in a solver"],
)
def test_a_rule_sees_a_value_as_shared_where_vmap_does(term, resources):
    rows = 10 if resources is None else 8
    check(Case(term, "jit of grad", "i", rows, resources, None, "float32", None, None))


@pytest.mark.parametrize("batch", range(PROGRAMS // BATCH))
@pytest.mark.slow
def test_a_body_gives_what_vmap_gives(batch):
    seen = {}

    @seed(batch)
    @settings(
        max_examples=BATCH,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking would compile hundreds of programs
        suppress_health_check=list(HealthCheck),
    )
    @given(cases())
    def run(case):
        # Hypothesis likes to vary an example only a little, but each body should be a new one.
        assume(seen.setdefault(case.term, case) == case)
        try:
            check(case)
        except NotImplementedError as error:
            # A derivative can make a row's value a shared one, which the grammar cannot foresee.
            is_listed = "own result does not" in str(error) and "inner_" in str(case.term)
            assume(not is_listed)
            raise

    run()
    if batch % 10 == 9:  # or a long run exhausts the memory
        jax.clear_caches()
