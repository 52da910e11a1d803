import os
from pathlib import Path

import pytest
from hypothesis import settings

# Under `pytest -n`, each process has one core, and idle BLAS threads would spin on the others.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def public_data():
    """Other people's models with published answers. They are not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public models are not beside this checkout")
    return folder
