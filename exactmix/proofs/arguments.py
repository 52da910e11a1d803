"""Machine proofs that a claim can name as its `argument`. Each proves the claim's own formula.

SymPy is slow to import, so it is imported only when a proof is run.
"""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from exactmix.claims.claim import Claim
from exactmix.claims.expressions import Expr


@dataclass(frozen=True)
class Signs:
    """A proof of a formula in scalar parameters, by algebra and by finding signs. `name` describes it."""

    name: str

    def prove(self, claim: Claim) -> tuple[str, ...]:
        """Return the rules that the prover used, or raise UndecidedError."""
        from exactmix.proofs.translation import Translation

        return Translation().prove(claim)


@dataclass(frozen=True)
class CommonNoise:
    """A proof that `moment` is E(X − Y)² for X = mean_x + sd_x·Z and Y = mean_y + sd_y·Z."""

    moment: Expr
    mean_x: Expr
    sd_x: Expr
    mean_y: Expr
    sd_y: Expr
    _: KW_ONLY
    name: str = "Give X and Y the same standard normal noise, and integrate (X − Y)² against its density."

    def prove(self, claim: Claim) -> tuple[str, ...]:
        from exactmix.proofs.translation import Translation, common_noise_mean_square

        translation = Translation()
        laws = map(translation.of, (self.mean_x, self.sd_x, self.mean_y, self.sd_y))
        translation.meanings[self.moment] = common_noise_mean_square(*laws)
        return ("the moments of a normal law", *translation.prove(claim))
