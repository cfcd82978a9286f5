import subprocess
import sys
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding
from maps.support import I, assert_close, make_mesh, rand

import compat
from compat import (
    EMPTY_ENV,
    Mesh,
    ResourceEnv,
    pjit,
    serial_loop,
    soft_pmap,
    thread_resources,
    xmap,
)
from compat import PartitionSpec as P

DEVICES = np.array(jax.devices())


def test_the_environment_follows_nested_contexts():
    assert thread_resources.env == EMPTY_ENV
    with compat.mesh(DEVICES.reshape(2, 4), ("x", "y")) as nothing, serial_loop("l", 3):
        env = thread_resources.env
        assert nothing is None
        assert list(env.shape.items()) == list(env.local_shape.items())
        assert list(env.shape.items()) == [("x", 2), ("y", 4), ("l", 3)]
        assert (env.physical_resource_axes, env.loop_resource_axes) == ({"x", "y"}, {"l"})
        with Mesh(list(DEVICES[:2]), "z") as inner:
            assert thread_resources.env.physical_mesh is inner
            assert thread_resources.env.resource_axes == {"z", "l"}
        assert thread_resources.env == env
    assert thread_resources.env.physical_mesh.empty


def test_assignment():
    mesh = make_mesh(x=4)
    try:
        for env in (ResourceEnv(mesh), ResourceEnv(mesh, ()), ResourceEnv(physical_mesh=mesh)):
            thread_resources.env = env
            with make_mesh(y=2):
                assert list(thread_resources.env.shape) == ["y"]
            assert len(xmap(jnp.sin, I, I, {"i": "x"})(rand(4)).devices()) == 4
        with pytest.raises(TypeError, match="ResourceEnv"):
            thread_resources.env = mesh
    finally:
        thread_resources.env = EMPTY_ENV


def test_our_mesh_is_jaxs_too():
    ours, theirs = Mesh(DEVICES, "x"), jax.sharding.Mesh(DEVICES, ("x",))
    assert ours == theirs
    assert theirs == ours
    assert len({ours, theirs}) == 1
    assert isinstance(theirs, Mesh)
    assert NamedSharding(ours, P("x")) == NamedSharding(theirs, P("x"))
    assert_close(
        jax.jit(jnp.sin, in_shardings=NamedSharding(ours, P("x")))(rand(8)), np.sin(rand(8))
    )
    with pytest.raises(AssertionError, match=r"shape \(8,\)"):
        Mesh(DEVICES, ("x", "y"))


@pytest.mark.filterwarnings("ignore:.with mesh")
def test_jaxs_own_with_mesh_is_honoured():
    mapped, x = xmap(lambda x: x, I, I, {"i": "x"}), rand(8)
    for size in (2, 2, 2, 4):
        with make_mesh(x=8), jax.sharding.Mesh(DEVICES[:size], ("x",)):
            x = mapped(x)
        assert len(x.devices()) == size
    with pytest.raises(ValueError, match="no mesh"):
        mapped(x)


@pytest.mark.skipif(not hasattr(jax, "set_mesh"), reason="this JAX has no set_mesh")
@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_set_mesh_is_honoured(kind):
    types = (getattr(jax.sharding.AxisType, kind),) * 2
    centred = lambda x: x - lax.pmean(x, "i")
    constrained = lambda x: lax.with_sharding_constraint(x - x.mean(), P("y"))
    maps = xmap(centred, I, I, {"i": "x"}), soft_pmap(centred, "i"), pjit(constrained, P("x"), None)
    with jax.set_mesh(jax.make_mesh((2, 2), ("x", "y"), types, devices=DEVICES[:4])):
        for mapped in (*maps, xmap(centred, I, I), jax.jit(maps[0])):
            result = mapped(2 * mapped(jnp.asarray(rand(8)))) + 1
            assert_close(result, 2 * (rand(8) - rand(8).mean()) + 1)
            assert len(result.devices()) == 4


def test_a_jitted_caller_notices_another_mesh():
    size = jax.jit(lambda: thread_resources.env.shape["x"])
    assert [int(make_mesh(x=n)(size)()) for n in (2, 4)] == [2, 4]


def test_another_thread_has_its_own_mesh():
    errors = []

    def call():
        with pytest.raises(ValueError, match="each thread") as caught:
            xmap(jnp.sin, I, I, {"i": "x"})(rand(4))
        errors.append(caught)

    with make_mesh(x=4):
        thread = threading.Thread(target=call)
        thread.start()
        thread.join()
    assert errors


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_importing_patches_nothing_and_starts_no_backend():
    process = run(
        "import jax; before = dict(jax.config.values)\n"
        "from compat import *; import compat.maps\n"
        "assert not hasattr(jax, 'soft_pmap') and before.items() <= jax.config.values.items()\n"
        "assert not jax._src.xla_bridge.backends_are_initialized()"
    )
    assert process.returncode == 0, process.stderr


def test_too_old_a_jax_is_refused():
    process = run("import jax; jax.__version__ = '0.4.30'; from compat import xmap")
    assert "needs JAX 0.4.38 or newer, but JAX 0.4.30" in process.stderr
