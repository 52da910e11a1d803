"""Machine proofs that a claim can name as its `argument`. Each proves the claim's own formula.

SymPy is slow to import, so it is imported only when a proof is run.
"""

from __future__ import annotations

from dataclasses import dataclass

from exactmix.claims.claim import Claim


@dataclass(frozen=True)
class Signs:
    """A proof of a formula in scalar parameters, by algebra and by finding signs. `name` describes it."""

    name: str

    def prove(self, claim: Claim) -> tuple[str, ...]:
        """Return the rules that the prover used, or raise UndecidedError."""
        from exactmix.proofs.translation import Translation

        return Translation().prove(claim)
