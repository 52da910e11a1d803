"""A catalogue's formal proofs: a folder of Coq files, and the theorem that proves each claim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from exactmix.claims.claim import Claim
from exactmix.claims.formal import FormalProof
from exactmix.errors import UndecidedError
from exactmix.proofs.coq.running import Coq, Goal, coq_on
from exactmix.proofs.coq.statements import statement
from exactmix.proofs.coq.vocabulary import Vocabulary


@dataclass(frozen=True)
class Library:
    """A catalogue's formal proofs: a folder of Coq files, and the theorem that proves each claim."""

    folder: Path
    """It must hold a `Definitions.v`. Its files import each other with `From Formal Require`."""
    vocabulary: Vocabulary
    theorems: Mapping[str, str]
    """`File.theorem`, by the claim's id."""

    def proof_of(self, claim: Claim) -> FormalProof | None:
        """Return the claim's theorem and statement without running Coq, or None if it has no theorem."""
        if claim.id not in self.theorems:
            return None
        try:
            return FormalProof(self.theorems[claim.id], statement(claim, self.vocabulary))
        except UndecidedError as error:
            return FormalProof(self.theorems[claim.id], "", failure=str(error))

    def check(self, claims: Sequence[Claim], jobs: int = 1) -> list[FormalProof | None]:
        """Compile the library and check each claim that has a theorem, on `jobs` processes."""
        with coq_on(self.folder, jobs) as coq:
            return self.check_in(coq, claims)

    def check_in(self, coq: Coq, claims: Sequence[Claim]) -> list[FormalProof | None]:
        """As `check`, but reuse the files that `coq` has already compiled."""
        proofs = [self.proof_of(claim) for claim in claims]
        stated = [proof for proof in proofs if proof and not proof.failure]
        failures = coq.failures([_goal(proof) for proof in stated])
        checked = {
            proof: FormalProof(proof.theorem, proof.statement, checked=not failure, failure=failure)
            for proof, failure in zip(stated, failures, strict=True)
        }
        return [proof and checked.get(proof, proof) for proof in proofs]


def _goal(proof: FormalProof) -> Goal:
    """Return the goal that derives the generated statement from the library's theorem.

    The theorem may have fewer hypotheses than the statement, and in another order.
    """
    tactics = f"intros; apply {proof.theorem}; solve [assumption | tauto]"
    return Goal(proof.statement, proof.theorem.partition(".")[0], tactics)
