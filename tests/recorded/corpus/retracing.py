"""When a map traces its body again. The body reads Python state, so its result tells."""

import jax
import jax.numpy as jnp
from jax import lax

from .old_style import NO_CPU_PJIT, I, P, mesh, pjit, xmap
from .registry import add

MAPS = {
    "xmap": lambda body: xmap(body, I, I),
    "soft_pmap": lambda body: jax.soft_pmap(body),
    "pmap": lambda body: jax.pmap(body),
    "pjit": lambda body: pjit(body, P("x"), P("x")),
}
#: Each makes a new function, as a training script that calls `jit` twice does.
AROUND = {
    "nothing": lambda f, x: f(x),
    "jit": lambda f, x: jax.jit(lambda x: f(x))(x),
    "scan": lambda f, x: lax.scan(lambda x, _: (f(x), None), x, None, length=1)[0],
    "vmap": lambda f, x: jax.vmap(lambda x: f(x))(x[None])[0],
    "grad": lambda f, x: jax.grad(lambda x: f(x).sum())(x),
    "xmap": lambda f, x: xmap(lambda x: f(x), ["j", ...], ["j", ...])(x[None])[0],
}
PAIRS = [
    *(("xmap", around) for around in AROUND),
    ("soft_pmap", "nothing"),
    *(("pmap", around) for around in ("nothing", "jit", "scan", "vmap", "grad")),
    *(("pjit", around) for around in ("nothing", "jit", "scan", "vmap", "grad")),
]
WITHOUT = {
    "pjit": NO_CPU_PJIT,
    "soft_pmap": {"0.2.12": "traced it at every call; tests/maps/test_retracing.py has that"},
}
BY_CHANCE = {"0.2.12": "under vmap, it reused a trace in some runs and not in others"}


def scales_seen(make, around):
    state = {}

    def body(x):
        return x * state["scale"]

    seen = []
    with mesh(x=2):
        for state["scale"] in (1.0, 2.0, 3.0):
            seen.append(around(make(body), jnp.ones(8))[0])
    return seen


for kind, around in PAIRS:
    run = lambda kind=kind, around=around: scales_seen(MAPS[kind], AROUND[around])
    without = WITHOUT.get(kind, BY_CHANCE if around == "vmap" else None)
    add(f"retracing_{kind}_under_{around}", run, without=without)
