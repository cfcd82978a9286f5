import jax
import numpy as np
import pytest

from compat import pargmax, pargmin, pgather

TABLE = np.arange(24.0, dtype=np.float32).reshape(4, 3, 2)


@pytest.mark.parametrize(("ours", "numpys"), [(pargmax, np.argmax), (pargmin, np.argmin)])
def test_index_of_the_extreme_is_numpys_even_with_ties_and_nan(ours, numpys):
    x = np.float32([[1, 5, 0, 2], [7, 5, np.nan, 2], [0, 1, 9, 2], [7, 1, np.nan, 2]])
    got = jax.vmap(lambda x: ours(x, "i"), out_axes=None, axis_name="i")(x)
    np.testing.assert_array_equal(got, numpys(x, axis=0))


def test_pargmax_can_stand_in_a_differentiated_function():
    gradient = jax.vmap(jax.grad(lambda x: x * pargmax(x, "i")), axis_name="i")
    np.testing.assert_array_equal(gradient(np.float32([1, 2, 9, 3])), [2] * 4)


def test_pargmax_takes_one_name():
    with pytest.raises(TypeError, match="single axis"):
        pargmax(1.0, ("i", "j"))


@pytest.mark.parametrize(
    ("axes", "flattened"),
    [
        ("i", TABLE),
        (("i", 0), TABLE.reshape(12, 2)),
        ((-1, "i"), TABLE.transpose(2, 0, 1).reshape(8, 3)),
    ],
)
def test_pgather_indexes_the_flattened_axes(axes, flattened):
    index = np.array([[3, 0], [99, 2]])
    got = jax.vmap(lambda x: pgather(x, index, axes), axis_name="i")(TABLE)
    np.testing.assert_array_equal(got[0], flattened.take(index, axis=0, mode="clip"))


def test_pgather_with_an_index_that_varies_over_the_same_name():
    index = np.array([2, 2, 0, 1])
    got = jax.vmap(lambda x, index: pgather(x, index, "i"), axis_name="i")(TABLE, index)
    np.testing.assert_array_equal(got, TABLE[index])


def test_pgather_refuses_a_missing_dimension():
    with pytest.raises(ValueError, match="only 3 dimensions"):
        pgather(TABLE, 0, 3)
