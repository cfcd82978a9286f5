"""A package that is left out is missing for all code but the files that would fail without it."""

import subprocess
import sys

import pytest

from compat._commands.setup.left_out import Exemption, write_placeholders

LOADER = "import gone.utils.data as data, gone.nn\nfrom gone.utils import Loader\nimport gone"


@pytest.mark.parametrize(
    ("program", "printed"),
    [
        (
            "import loader\nprint([m for m in sys.modules if 'gone' in m], sys.getprofile())",
            "[] None",
        ),
        ("import loader\ntry: import gone\nexcept ImportError: print('missing')", "missing"),
        ("try: import loader\nexcept ImportError: print('missing')", "missing"),
        ("try: import loader\nexcept ImportError: raise\nprint('loaded')", "loaded"),
        ("import loader\ntry: loader.data.x\nexcept Exception as e: print(e)", "gone.utils.data.x"),
        *(
            (f"from loader import *\ntry: {use}\nexcept ImportError as e: print(e)", "gone.")
            for use in (
                "getattr(gone, 'a', 0)",
                "hasattr(Loader, 'a')",
                "gone.a = 1",
                "Loader.a = 1",
            )
        ),
    ],
)
def test_who_finds_it(program, printed, repository):
    start = "import sys, _left_out; _left_out.install()\n"
    folder = repository({"train.py": start + program, "loader.py": LOADER})
    write_placeholders(folder, [Exemption("gone", "gone", "loader.py")])
    output = subprocess.check_output([sys.executable, "-S", "train.py"], cwd=folder, text=True)
    assert output.startswith(printed)
