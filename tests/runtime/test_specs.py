"""A PartitionSpec as a tuple. Each use is compared with the same use of a plain tuple."""

import copy
import dataclasses
import json
import pickle
from collections.abc import Sequence

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import compat

ENTRIES = ("a", None, ("b", "c"))


@pytest.fixture(scope="module", autouse=True)
def as_old_jax():
    with compat.install("0.4.30"):
        yield


def matched(spec):
    match spec:
        case (first, *rest):
            return first, rest


def matched_by_class(spec):
    match spec:
        case tuple():
            return True


def extended(spec):
    entries = ["z"]
    entries += spec
    return entries


USES = {
    "isinstance": lambda spec: [isinstance(spec, kind) for kind in (tuple, Sequence, list, str)],
    "add": lambda spec: spec + ("z",),  # noqa: RUF005
    "add to": lambda spec: ("z",) + spec,  # noqa: RUF005
    "add to itself": lambda spec: spec + spec,
    "extend": extended,
    "repeat": lambda spec: 2 * spec + spec * 2,
    "slice": lambda spec: spec[::-1],
    "compare": lambda spec: [spec == ENTRIES, spec != ENTRIES, ENTRIES[:1] < spec, spec <= spec],
    "search": lambda spec: [None in spec, spec.index(None), spec.count("a")],
    "match": matched,
    "match by class": matched_by_class,
    "json": lambda spec: json.dumps({"w": spec}) + json.dumps([spec], indent=1),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_use_gives_what_a_tuple_gives(use):
    found, expected = use(P(*ENTRIES)), use(ENTRIES)
    assert found == expected and type(found) is type(expected)


def test_equal_to_the_entries_that_it_was_given():
    assert P(("a",), ()) == (("a",), ())


def test_it_is_still_a_spec():
    spec = P(*ENTRIES)
    assert spec.__class__ is P and isinstance(spec, P)
    for copied in (pickle.loads(pickle.dumps(spec)), copy.deepcopy(spec), spec.__class__(*spec)):
        assert type(copied) is P and copied == spec
    assert jax.tree.leaves({"w": spec}) == [spec]


def test_jax_still_takes_it():
    mesh = Mesh(np.reshape(jax.devices(), (4, 2)), ("a", "b"))
    sharding = NamedSharding(mesh, P(*(P("a") + P("b"))))
    negate = jax.jit(lambda x, spec: -x, static_argnums=1, out_shardings=sharding)
    result = jax.vmap(lambda x: negate(x, P("a")))(np.ones((3, 8, 2)))
    assert (result == -1).all() and result.addressable_data(0).shape == (3, 2, 1)


def test_standard_library_does_not_take_it_apart():
    if issubclass(P, tuple):
        pytest.skip("it is a real tuple")
    holder = dataclasses.make_dataclass("Holder", ["spec"])(P("a"))
    assert dataclasses.asdict(holder) == {"spec": P("a")}


def test_newer_release_gets_todays_spec():
    with compat.install("0.6.1"):
        assert isinstance(P("a"), tuple) == issubclass(P, tuple)
