import jax
import numpy as np
import pytest

from compat import einsum, xeinsum

SIZES = dict(a=2, b=3, c=4, I=2, J=3)


def over_names(function, terms):
    """vmap over the names I and J, which lead the operands that have them."""
    for name in "JI":
        in_axes = [0 if name in term else None for term in terms]
        function = jax.vmap(function, tuple(in_axes), axis_name=name, axis_size=SIZES[name])
    return function


@pytest.mark.parametrize(
    ("spec", "positional"),
    [
        ("{I},{I}->", "I,I->"),
        ("a{I},a{I}->{I}", "Ia,Ia->I"),
        ("ab{I,J},bc{J}->ac{I}", "IJab,Jbc->Iac"),
        ("ab{I},bc{I}->ca", "Iab,Ibc->ca"),
        ("ab{I},ab{J}->ba{I,J}", "Iab,Jab->IJba"),
        ("ab{I,J},c->c", "IJab,c->c"),
        ("abc{I}->ca{I}", "Iabc->Ica"),
        ("aa{I}->a", "Iaa->a"),
        ("a{I}, ->{}", "Ia,->"),
        ("ab{I},bc{I,J},ca{I, J}->{J}", "Iab,IJbc,IJca->J"),
    ],
)
def test_names_in_braces_act_like_letters(spec, positional):
    inputs, output = positional.split("->")
    terms, rng = inputs.split(","), np.random.default_rng(0)
    operands = [rng.normal(size=[SIZES[x] for x in term]).astype(np.float32) for term in terms]
    got = over_names(lambda *operands: einsum(spec, *operands), terms)(*operands)
    got = got[tuple(slice(None) if name in output else 0 for name in "IJ")]
    np.testing.assert_allclose(got, np.einsum(positional, *operands), rtol=1e-4, atol=1e-5)


def test_without_braces_it_is_the_ordinary_einsum():
    x = np.arange(6).reshape(2, 3)
    np.testing.assert_array_equal(einsum("...j,...j", x, x, optimize=True), (x * x).sum(1))
    np.testing.assert_array_equal(einsum(x, [0, 1], [1]), x.sum(0))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("a{I}", "Cannot read"),
        ("a{I->a", "Cannot read"),
        ("{I}a->a", "Cannot read"),
        ("a{I},a->a", "2 operands, but got 1"),
        ("a{I}->b", "no operand has"),
        ("a{I}->a{J}", "no operand has"),
        ("a{I}->aa", "repeats"),
        ("ab{I}->a", r"shape is \(3,\)"),
    ],
)
def test_bad_spec_is_refused(spec, message):
    with pytest.raises(ValueError, match=message):
        xeinsum(spec, np.ones(3))
