"""Files that real releases wrote, with `old_pickles/write.py`, load whole."""

import copy
import io
import json
import pickle
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from packaging.version import Version
from runtime.old_pickles.write import describe

import compat

FOLDER = Path(__file__).with_name("old_pickles")
RELEASES = sorted((file.stem for file in FOLDER.glob("*.pickle")), key=Version)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:optax")


def pickles_of(release):
    return pickle.loads((FOLDER / f"{release}.pickle").read_bytes())


def cases():
    for release in RELEASES:
        for name, held in json.loads((FOLDER / f"{release}.json").read_text()).items():
            # Of a later release than this one, only arrays and keys are promised.
            is_more = name.startswith(("optax", "shapes")) or "spec" in name
            if not (is_more and Version(release) > Version(jax.__version__)):
                yield pytest.param(release, name, held, id=f"{release} {name}")


@pytest.mark.parametrize("release, name, held", list(cases()))
def test_pickle_holds_what_it_held(release, name, held):
    if name.startswith(("optax", "haiku")):
        pytest.importorskip(name.split()[0])
    if name == "optax steps" and len(held) == 4:
        held = [*held, []]  # today's state has one more field, which is empty
    if name == "optax factored" and len(held) == 2:
        held = [held[0], *({"w": part} for part in held[1]["w"])]  # three trees, for one of triples
    assert describe(pickle.loads(pickles_of(release)[name])) == held


@pytest.fixture(scope="module", autouse=True)
def installed():
    with compat.install():
        yield


@pytest.mark.parametrize("release", ["0.4.3", "0.4.13", "0.4.30", "0.12.2"])
def test_key_is_like_a_new_one(release):
    pickles = pickles_of(release)
    key = pickle.loads(pickles.get("typed key") or pickles["custom key"])
    assert key.dtype == jax.random.key(7).dtype
    assert jax.jit(jnp.equal)(key, jax.random.key(7))


def test_weak_type_still_yields_to_bfloat16():
    weak, *_ = pickle.loads(pickles_of("0.3.17")["weak"])
    assert (weak * jnp.ones(1, jnp.bfloat16)).dtype == jnp.bfloat16


@pytest.mark.parametrize(
    "load", ["pickle.load(file)", "pickle.Unpickler(file).load()", "np.load(file, allow_pickle=1)"]
)
def test_bfloat16_of_an_early_ml_dtypes_stays_usable(load):
    file = io.BytesIO(pickles_of("0.4.13")["bfloat16 on the host"])
    weights, _ = eval(load, globals(), {"file": file})
    assert jnp.sum(weights) == 3.75


def test_optimizer_goes_on_from_an_old_state():
    optax = pytest.importorskip("optax")
    optimizer = optax.adamw(optax.cosine_decay_schedule(0.1, 9))
    params = {"w": jnp.arange(6.0).reshape(2, 3) / 4}
    _, fresh = optimizer.update(params, optimizer.init(params), params)
    old = pickle.loads(pickles_of("0.3.25")["optax adamw"])
    from_old, from_fresh = (optimizer.update(params, state, params)[0] for state in (old, fresh))
    np.testing.assert_allclose(from_old["w"], from_fresh["w"], rtol=1e-5)


def test_adafactor_goes_on_from_the_state_of_optax_0_0_9():
    optax = pytest.importorskip("optax")
    optimizer = optax.scale_by_factored_rms(min_dim_size_to_factor=2)
    params = {"w": jnp.arange(6.0).reshape(2, 3) / 4}
    _, fresh = optimizer.update(params, optimizer.init(params), params)
    old, gradient = pickle.loads(pickles_of("0.2.12")["optax factored"]), {"w": params["w"] + 1}
    from_old, from_fresh = (optimizer.update(gradient, state, params)[0] for state in (old, fresh))
    np.testing.assert_allclose(from_old["w"], from_fresh["w"], rtol=1e-5)


@pytest.mark.parametrize(
    "path, count",
    [
        ("_src.transform.ClipByGlobalNormState", 0),  # 0.0.6
        ("_src.transform.ZeroNansState", 1),
        ("_src.wrappers.LookaheadState", 2),
        ("_src.experimental.complex_valued.SplitRealAndImaginaryState", 1),  # 0.1.7
        ("_src.contrib.mechanic.MechanicState", 7),
        ("contrib.cocob.COCOBState", 5),  # 0.1.9
        ("contrib.reduce_on_plateau.ReduceLROnPlateauState", 4),
        ("_src.linesearch.ScaleByBacktrackingLinesearchState", 3),  # 0.2.2
    ],
)
def test_state_that_optax_has_moved_or_widened_keeps_its_fields(path, count):
    optax = pytest.importorskip("optax")
    state = pickle.Unpickler(io.BytesIO()).find_class(*f"optax.{path}".rsplit(".", 1))
    assert state.__new__(state, *range(count))[:count] == (*range(count),)
    assert callable(optax.contrib.cocob)


def test_numpy_load_reads_one_too():
    file = io.BytesIO(pickles_of("0.3.17")["array"])
    np.testing.assert_array_equal(np.load(file, allow_pickle=True) * 4, [[0, 1, 2], [3, 4, 5]])


def test_program_need_not_import_jax_first(run, write):
    script = write("main.py", "import pickle; print(pickle.load(open('old', 'rb')))")
    script.with_name("old").write_bytes(pickles_of("0.3.17")["key"])
    assert run(script).stdout == "[0 7]\n"


def test_what_is_written_under_the_runner_loads_without_it(python, tmp_path):
    sharding = jax.device_put(0, jax.devices()[1]).sharding
    shape = copy.copy(jax.ShapeDtypeStruct((2,), "int8", sharding=sharding, weak_type=True))
    assert (shape.sharding, shape.weak_type) == (sharding, True)
    (tmp_path / "new").write_bytes(pickle.dumps([jnp.arange(2), jax.random.key(7), np.int8(3)]))
    program = "import pickle; x, key, n = pickle.load(open('new', 'rb')); print(x, key.dtype, n)"
    assert python("-c", program).stdout == "[0 1] key<fry> 3\n"
