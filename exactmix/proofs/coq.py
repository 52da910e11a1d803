"""Run Coq: compile a folder of proofs, and check that they prove the statements generated from claims.

A statement counts as proved only if Coq accepts it and its proof uses no axiom but those of the standard real
numbers.
"""

import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory

from exactmix.claims.catalogue import FormalProof
from exactmix.claims.claim import Claim
from exactmix.errors import InputError, UndecidedError
from exactmix.progress import track
from exactmix.proofs.coq_statements import Vocabulary, statement

INSTALL = "sudo apt-get install --no-install-recommends coq"

# What the standard library's real numbers rest on, by the names that Print Assumptions gives them.
AXIOMS = {
    "ClassicalDedekindReals.sig_forall_dec": "Coq.Reals",
    "ClassicalDedekindReals.sig_not_dec": "Coq.Reals",
    "FunctionalExtensionality.functional_extensionality_dep": "Coq.Logic",
    "Classical_Prop.classic": "Coq.Logic",
}
_MOST_SECONDS = 600
_LONGEST_MESSAGE = 300


@dataclass(frozen=True)
class Goal:
    """A statement for Coq to check, with its proof and the file that the proof needs."""

    statement: str
    """It may use only the names of `Definitions.v`, as no other file is imported."""
    file: str
    proof: str
    """The tactics. They refer to a theorem of that file as `File.name`."""


def has_coq() -> bool:
    return all(map(shutil.which, ("coqc", "coqdep")))


def require_coq() -> None:
    if not has_coq():
        raise InputError(
            f"formal proofs are checked by Coq, and coqc is not on the PATH. On Debian or Ubuntu: {INSTALL}"
        )


@contextmanager
def coq_on(folder: Path, jobs: int = 1) -> Iterator["Coq"]:
    """Copy the Coq sources of `folder` to a temporary folder, so that no earlier compilation is trusted."""
    require_coq()
    with TemporaryDirectory(prefix="exactmix-coq-") as scratch:
        for source in folder.glob("*.v"):
            shutil.copyfile(source, Path(scratch, source.name))
        yield Coq(Path(scratch), jobs)


class Coq:
    """Runs Coq in a temporary folder. Each file is compiled once, when a goal first needs it."""

    def __init__(self, scratch: Path, jobs: int) -> None:
        self._scratch, self._jobs = scratch, jobs
        self._compiled: dict[str, Future[str]] = {}
        self._requires = self._dependencies()

    def failures(self, goals: Sequence[Goal]) -> list[str]:
        """Return, for each goal, the reason why it is not proved, or "" if it is proved."""
        self._compile({"Definitions", *(goal.file for goal in goals)} if goals else ())
        broken = {
            goal: self._compiled["Definitions"].result() or self._compiled[goal.file].result()
            for goal in goals
        }
        compiled = [goal for goal, failure in broken.items() if not failure]
        found = broken | dict(
            track(self._check_by_bisection(compiled), "Checking statements in Coq", len(compiled))
        )
        return [found[goal] for goal in goals]

    def _dependencies(self) -> dict[str, list[str]]:
        """Return the files that each file requires, according to `coqdep`."""
        sources = sorted(source.name for source in self._scratch.glob("*.v"))
        rules = (line.partition(": ") for line in self._run("coqdep", *sources).stdout.splitlines())
        return {
            target[1]: re.findall(r"(?:^|\s)(?:\./)?(\w+)\.vo\b", needed)
            for targets, _, needed in rules
            if (target := re.match(r"(\w+)\.vo\b", targets))
        }

    def _compile(self, files: Iterable[str]) -> None:
        """Compile these files and all that they require, in parallel."""
        graph: dict[str, list[str]] = {}
        waiting = list(files)
        while waiting:
            if (file := waiting.pop()) not in graph:
                graph[file] = self._requires.get(file, [])
                waiting += graph[file]
        new = [file for file in TopologicalSorter(graph).static_order() if file not in self._compiled]
        pool = ThreadPoolExecutor(self._jobs)
        try:
            # In this order, a file waits only for files that have been started.
            for file in new:
                self._compiled[file] = pool.submit(self._compile_after, file, graph[file])
            for file in track(new, "Checking proofs in Coq"):
                self._compiled[file].result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _compile_after(self, file: str, others: list[str]) -> str:
        """Wait for the required files, then compile this one. Return the first error, or ""."""
        earlier = (self._compiled[other].result() for other in others)
        return next(filter(None, earlier), "") or self._coqc(file, f"Coq rejects {file}.v")

    def _check_by_bisection(self, goals: list[Goal]) -> Iterator[tuple[Goal, str]]:
        """Yield each goal with its error, or with "".

        Listing the axioms of many proofs takes little longer than of one. So all goals are checked together,
        and the list is halved only if that fails.
        """
        failure = self._check_together(goals) if goals else ""
        if failure and len(goals) > 1:
            yield from self._check_by_bisection(goals[: len(goals) // 2])
            yield from self._check_by_bisection(goals[len(goals) // 2 :])
        else:
            yield from ((goal, failure) for goal in goals)

    def _check_together(self, goals: list[Goal]) -> str:
        """Return "" if Coq proves all these goals from the standard axioms, and otherwise the reason."""
        (self._scratch / "exactmix_goals.v").write_text(_script(goals), encoding="utf-8")
        if failure := self._coqc("exactmix_goals", "Coq rejects the statement"):
            return failure
        listed = (self._scratch / "assumptions.out").read_text(encoding="utf-8").splitlines()
        # Each entry starts at the margin. Coq also lists disabled checks here, and we reject those too.
        entries = [line for line in listed if line[:1].strip()]
        allowed = {"Axioms:", "Closed under the global context", *AXIOMS}
        unexpected = [name for line in entries if (name := line.partition(" :")[0].strip()) not in allowed]
        if not entries:
            return "Coq did not list the proof's assumptions"
        return f"the proof assumes {', '.join(unexpected)}" if unexpected else ""

    def _coqc(self, file: str, rejection: str) -> str:
        """Compile one file. Return "" on success, and otherwise `rejection` with Coq's message."""
        try:
            done = self._run("coqc", "-q", "-noglob", "-w", "-all", f"{file}.v")
        except subprocess.TimeoutExpired:
            return f"Coq did not finish {file}.v in {_MOST_SECONDS} s"
        message = " ".join(done.stderr.split()) or f"it stopped with status {done.returncode}"
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[: _LONGEST_MESSAGE // 3]} … {message[-2 * _LONGEST_MESSAGE // 3 :]}"
        return f"{rejection}: {message}" if done.returncode else ""

    def _run(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [program, "-Q", ".", "Formal", *arguments],
            cwd=self._scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_MOST_SECONDS,
        )


def _script(goals: list[Goal]) -> str:
    """Return a Coq file that proves the goals and lists the axioms that their proofs use."""
    lines = [
        *(f"Require {library}.{name.partition('.')[0]}." for name, library in AXIOMS.items()),
        *(f"From Formal Require {file}." for file in sorted({goal.file for goal in goals})),
        "From Formal Require Import Definitions.",
        *(f"Lemma goal_{k} :\n{goal.statement}.\nProof. {goal.proof}. Qed." for k, goal in enumerate(goals)),
        # This stops a file from declaring its own axiom under the name of a standard one.
        *(f"Check (eq_refl : @{name} = @{library}.{name})." for name, library in AXIOMS.items()),
        f"Definition goals := ({', '.join(f'goal_{k}' for k in range(len(goals)))}).",
        'Redirect "assumptions" Print Assumptions goals.',
    ]
    return "\n".join(lines) + "\n"


# A catalogue's library of proofs.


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
    tactics = f"intros; eapply {proof.theorem}; solve [eassumption | tauto]"
    return Goal(proof.statement, proof.theorem.partition(".")[0], tactics)
