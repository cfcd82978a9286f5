"""Each collective over a name of size 4, in each layout that some old release could run."""

from functools import partial

from jax import lax

from .old_style import count, mesh, over, xmap
from .registry import add, program

VECTORISED, BLOCKS, EXACT = 0, 2, 4
EVERY = (VECTORISED, BLOCKS, EXACT)
INVERTED = {"0.2.12": "applies the inverse permutation to a vectorised axis"}

COLLECTIVES = {
    "reductions": (EVERY, lambda x: [f(x, "i") for f in (lax.psum, lax.pmax, lax.pmin, lax.pmean)]),
    "all_gather": ((VECTORISED, EXACT), lambda x: lax.all_gather(x[:2], "i")),
    "all_gather_tiled": ((EXACT,), lambda x: lax.all_gather(x[None], "i", axis=1, tiled=True)),
    "all_to_all": (EVERY, lambda x: lax.all_to_all(x[:, None] * count(2), "i", 0, 1)),
    "all_to_all_tiled": ((EXACT,), lambda x: lax.all_to_all(x[None], "i", 1, 0, tiled=True)),
    "pswapaxes": (EVERY, lambda x: lax.pswapaxes(x, "i", 0)),
    "ppermute": (
        (VECTORISED, EXACT),
        lambda x: lax.ppermute(x, "i", [(0, 1), (1, 3), (2, 2), (3, 0)]),
    ),
    "ppermute_partial": ((EXACT,), lambda x: lax.ppermute(x, "i", [(3, 0), (0, 2)])),
    "pshuffle": ((VECTORISED, EXACT), lambda x: lax.pshuffle(x, "i", [2, 0, 1, 3])),
    "psum_scatter": ((VECTORISED, EXACT), lambda x: lax.psum_scatter(x, "i")),
    "psum_scatter_tiled": ((EXACT,), lambda x: lax.psum_scatter(x, "i", tiled=True)),
    "psum_in_groups": ((EXACT,), lambda x: lax.psum(x, "i", axis_index_groups=[[0, 3], [1, 2]])),
    "pmean_in_groups": ((EXACT,), lambda x: lax.pmean(x, "i", axis_index_groups=[[0, 1], [2, 3]])),
    "all_gather_in_groups": (
        (EXACT,),
        lambda x: lax.all_gather(x[0], "i", axis_index_groups=[[0, 2], [1, 3]]),
    ),
}

for name, (layouts, body) in COLLECTIVES.items():
    for devices in layouts:
        inverted = devices == VECTORISED and name in ("ppermute", "pshuffle")
        add(
            f"{name}_on_{devices}_devices",
            partial(over, devices, body, count(4, 4) * 7 % 17),
            without=INVERTED if inverted else None,
        )


def over_two_names(body):
    with mesh(x=2, y=4):
        return xmap(body, ["i", "j"], ["i", "j"], axis_resources={"i": "x", "j": "y"})(count(2, 4))


@program
def reductions_over_two_names():
    return over_two_names(lambda x: (lax.psum(x, ("j", "i")), lax.pmean(x, "j"), lax.pmax(x, "i")))


@program
def index_over_two_names():
    return over_two_names(lambda x: (lax.axis_index(("i", "j")), lax.axis_index(("j", "i"))))


@program
def ppermute_over_two_names():
    return over_two_names(
        lambda x: lax.ppermute(x, ("i", "j"), [(k, (k + 3) % 8) for k in range(8)])
    )
