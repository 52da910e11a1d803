"""The mark of a test that runs Coq. Under EXACTMIX_REQUIRE_COQ it fails where it would have skipped."""

import os

import pytest

from exactmix.proofs.coq import INSTALL, has_coq

needs_coq = pytest.mark.skipif(
    not has_coq() and not os.environ.get("EXACTMIX_REQUIRE_COQ"),
    reason=f"the formal proofs need Coq: {INSTALL}",
)
