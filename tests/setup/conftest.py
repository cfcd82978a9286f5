import os
import textwrap
from datetime import datetime, timezone

import pytest

LAST_CHANGE = datetime(2021, 7, 1, tzinfo=timezone.utc)


@pytest.fixture
def repository(tmp_path):
    """Writes files into a folder that was last changed in the middle of 2021."""
    folder = tmp_path / "old repo"

    def repository(files):
        for name, text in {"train.py": "", **files}.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
            os.utime(path, (LAST_CHANGE.timestamp(),) * 2)
        return folder

    return repository
