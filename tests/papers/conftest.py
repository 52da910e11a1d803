from contextlib import ExitStack
from functools import cache

import pytest

from exactmix.proofs.coq import coq_on


@pytest.fixture(scope="session")
def coq_in():
    """A function that gives Coq on a folder of proofs. Each process compiles a folder only once."""
    with ExitStack() as stack:
        yield cache(lambda folder: stack.enter_context(coq_on(folder, jobs=2)))
