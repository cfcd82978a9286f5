"""What old pure-Python libraries meet in today's Python and NumPy. The values are NumPy 1.23's."""

import functools
import importlib
import pickle
import runpy
import sys
import warnings

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("installed")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # that of NumPy 1.24 to 1.26
def test_integers_wrap_around():
    assert int(np.uint64(-1)) == 2**64 - 1
    assert int(np.uint8(300)) == 44
    assert np.array([-1, 2**32 + 5], np.uint32).tolist() == [2**32 - 1, 5]
    assert np.asarray(200, dtype="int8") == -56
    assert (np.int32(0xFFFFFFFF), np.int8(200)) == (-1, -56)
    assert np.full(2, -1, np.uint8).tolist() == [255, 255]
    assert np.full_like(np.ones(1, "uint16"), -2).tolist() == [65534]
    with pytest.raises(OverflowError):
        np.uint64(2**70)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_integers_wrap_around_under_other_names(write):
    source = """
        import numpy as np
        from numpy import (
            uint8,
            uint16 as short,
            uint64,
        )
        WORD = np.uint32
        VALUES = [uint8(-1), short(-1), WORD(-1), type(uint64(1)) is uint64]
        """
    names = runpy.run_path(write("aliases.py", source))
    assert names["VALUES"] == [255, 65535, 2**32 - 1, True]
    assert np.ones(1, names["WORD"]).dtype == names["WORD"] == np.dtype("uint32")


def test_the_scalar_types_are_still_classes():
    kind = np.uint8
    assert isinstance(kind, type) and pickle.loads(pickle.dumps(kind)) is kind
    assert isinstance(np.uint8(3), np.uint8)
    assert type(functools.reduce(getattr, ["uint8"], np)(np.uint8(3))) is kind
    assert [getattr(np, "uint" + "8"), np.uint8(3)][0] is kind  # as compiled code would ask


def test_copy_false_copies_only_if_needed():
    values = np.ones(2)
    assert np.array(values, copy=False) is values and np.array([1], copy=False).tolist() == [1]


def test_modules_of_numpy_lib():
    from numpy.lib.arraysetops import isin

    assert isin([1, 2], [2]).tolist() == [False, True]
    assert importlib.import_module("numpy.lib.function_base").diff([1, 4]) == 3


def test_a_wrapper_may_refuse_type_params():
    class Strict:
        def __setattr__(self, name, value):
            if name in self.refused:
                raise AttributeError(name)
            vars(self)[name] = value

    Strict.refused = ["__type_params__"]
    assert functools.wraps(pytest.approx)(Strict()).__name__ == "approx"
    Strict.refused = ["__name__"]
    with pytest.raises(AttributeError, match="__name__"):
        functools.wraps(pytest.approx)(Strict())


@pytest.mark.parametrize("folder", ["site-packages", "project"])
def test_only_installed_libraries_are_spared_pythons_deprecations(folder, write, monkeypatch):
    source = """
        import datetime, warnings
        PATTERN = "\\d"
        datetime.datetime.utcnow()
        complain = lambda: warnings.warn("the library's own", DeprecationWarning)
        """
    monkeypatch.syspath_prepend(write(f"{folder}/aged.py", source).parent)
    with warnings.catch_warnings(record=True):
        warnings.simplefilter("error")
        if folder == "project":
            with pytest.raises(SyntaxError, match="invalid escape"):
                importlib.import_module("aged")
        else:
            importlib.import_module("aged")
            with pytest.raises(DeprecationWarning, match="own"):
                sys.modules.pop("aged").complain()


def test_a_filter_that_makes_errors_is_the_first_and_the_only_new_one():
    with warnings.catch_warnings(record=True) as caught:
        warnings.resetwarnings()
        for _ in range(2):
            warnings.filterwarnings("error", category=DeprecationWarning)
        assert warnings.filters == [("error", None, DeprecationWarning, None, 0)]
        assert pickle.loads(pickle.dumps(warnings.filters)) == warnings.filters
        warnings.filters.pop(0)
        warnings.warn("no error now", DeprecationWarning, stacklevel=1)
    assert len(caught) == 1
