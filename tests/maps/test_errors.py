"""Bad input raises the old type, in words that say what is wrong and where."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding
from maps.support import I, make_mesh, rand

from compat import JAXTypeError, SerialLoop, pjit, serial_loop, xmap
from compat import PartitionSpec as P

J = ["j", ...]
SHARED = {"i": "x", "j": "x"}
same = lambda x: x


def under_another_mesh(function):
    return lambda x: make_mesh(z=2)(function)(x)


AT_CONSTRUCTION = [
    (TypeError, "takes a function", lambda: xmap(3, I, I)),
    (TypeError, "in_axes is 0", lambda: xmap(same, 0, I)),
    (TypeError, r"in_axes\[1\] is \{'i': 0\}", lambda: xmap(same, (I, {"i": 0}), I)),
    (TypeError, "not an axis spec", lambda: xmap(same, [..., "i"], I)),
    (TypeError, "as a tuple", lambda: xmap(same, I, I, axis_resources={"i": ["x"]})),
    (ValueError, "only once", lambda: xmap(same, ["i", "i"], I)),
    (ValueError, "count from 0", lambda: xmap(same, I, {-1: "i"})),
    (ValueError, r"cannot be \(\)", lambda: xmap(same, I, ())),
    (ValueError, "only once", lambda: xmap(same, I, I, axis_resources={"i": ("x", "x")})),
    (ValueError, "out_axes uses the axis name 'j'", lambda: xmap(same, I, J)),
    (ValueError, "chunk_size", lambda: xmap(same, I, I, chunk_size=0)),
    (ValueError, "at least 1", lambda: SerialLoop(0)),
    (ValueError, "already in scope", lambda: serial_loop("x", 2).__enter__()),
    (TypeError, "is 'x'", lambda: pjit(same, ("x",), None)),
    (ValueError, "'x' twice", lambda: pjit(same, P("x", ("y", "x")), None)),
    (ValueError, "UNCONSTRAINED", lambda: pjit(same, None, P(P.UNCONSTRAINED))),
    (ValueError, "twice", lambda: pjit(same, None, in_axis_resources=None)),
    (ValueError, "not a parameter", lambda: pjit(same, static_argnames="y")),
    (ValueError, "static and donated", lambda: pjit(same, None, None, 0, 0)),
]

AT_THE_CALL = [
    (ValueError, r"'i' to the resource 'z'.*'x', 'y'", xmap(same, I, I, {"i": "z"}), rand(4)),
    (ValueError, "one entry per argument", xmap(same, (I, I), I), rand(4)),
    (ValueError, "prefix of the results", xmap(same, I, (I, I)), rand(4)),
    (ValueError, r"args\[0\]\['w'\].*asserts rank 1", xmap(same, ["i"], I), {"w": rand(4, 2)}),
    (ValueError, "position 2, beyond rank 1", xmap(same, {2: "i"}, I), rand(4)),
    (ValueError, "result has shape.*beyond rank 1", xmap(same, I, {1: "i"}), rand(4)),
    (ValueError, r"4 in args\[0\]\[0\].*5 in args\[0\]\[1\]", xmap(same, I, I), [rand(4), rand(5)]),
    (ValueError, "5 in axis_sizes", xmap(same, I, I, axis_sizes={"i": 5}), rand(4)),
    (ValueError, "cannot tell the size of 'i'", xmap(same, I, I), {}),
    (ValueError, "size 6.*4 equal parts", xmap(same, I, I, {"i": "y"}), rand(6)),
    (AssertionError, "size 6", xmap(same, I, I, {"i": ("x", SerialLoop(2))}), rand(6)),
    (TypeError, r"args\[0\]\[1\].*str", xmap(same, I, I), [rand(4), "four"]),
    (JAXTypeError, r"'i' and 'j' meet in args\[0\]", xmap(same, ["i", "j"], I, SHARED), rand(4, 4)),
    (
        JAXTypeError,
        "result of `add`",
        xmap(lambda x: x + lax.axis_index("j"), I, I, SHARED, axis_sizes={"j": 2}),
        np.arange(4),
    ),
    (JAXTypeError, "out_axes", xmap(same, I, ["i", "j"], SHARED, axis_sizes={"j": 2}), rand(4)),
    (JAXTypeError, "'x'", xmap(xmap(same, J, J, SHARED), I, I, SHARED), rand(4, 4)),
    (JAXTypeError, "defined already", xmap(xmap(same, I, I), I, I), rand(4, 4)),
    (RuntimeError, "different mesh", xmap(under_another_mesh(xmap(same, J, J)), I, I), rand(4, 4)),
    (RuntimeError, "different mesh", pjit(under_another_mesh(pjit(same, None)), None), rand(4)),
    (
        RuntimeError,
        "`psum`.*'i'.*serial loop",
        xmap(lambda x: lax.psum(x, "i"), I, I, {"i": SerialLoop(2)}),
        rand(4),
    ),
    (NameError, "x", xmap(lambda x: lax.psum(x, "x"), I, I, {"i": "x"}), rand(4)),
    (NameError, "x", pjit(lambda x: lax.psum(x, "x"), None, None), rand(4)),
    (ValueError, "mesh axis 'z'", pjit(same, P("z"), None), rand(4)),
    (ValueError, r"args\[0\].*4 parts.*divide 6", pjit(same, P("y"), None), rand(6)),
    (ValueError, r"result\['w'\].*divide 6", pjit(same, None, P("y")), {"w": rand(6)}),
    (ValueError, "2 entries", pjit(same, P("x", None), None), rand(4)),
    (ValueError, "prefix", pjit(same, (None, None), None), rand(4)),
    (ValueError, "unhashable list", pjit(same, static_argnums=0), [1]),
]


@pytest.fixture(autouse=True)
def mesh():
    with make_mesh(x=2, y=4) as entered:
        yield entered


@pytest.mark.parametrize(("error", "message", "construct"), AT_CONSTRUCTION)
def test_at_construction(error, message, construct):
    with pytest.raises(error, match=message):
        construct()


@pytest.mark.parametrize(("error", "message", "mapped", "argument"), AT_THE_CALL)
def test_at_the_call(error, message, mapped, argument):
    with pytest.raises(error, match=message):
        mapped(argument)


def test_keywords():
    with pytest.raises(TypeError, match="keyword argument 'x'"):
        xmap(same, I, I)(x=rand(4))
    with pytest.raises(NotImplementedError, match="keyword argument 'x'"):
        pjit(same, None, None)(x=rand(4))


def test_nothing_is_donated_by_a_call_that_fails(mesh):
    mapped = xmap(jnp.add, I, I, axis_resources={"i": "x"}, donate_argnums=0)
    put = lambda rows: jax.device_put(rand(rows), NamedSharding(mesh, P("x")))
    state = mapped(mapped(put(4), put(4)), put(4))
    with pytest.raises(ValueError, match="size 4"):
        mapped(state, put(6))
    np.testing.assert_allclose(state, 3 * rand(4), rtol=1e-6)
