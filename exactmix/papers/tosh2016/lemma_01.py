"""Lemma 1: every coupling bounds the total variation, and some coupling attains it."""

from fractions import Fraction

import numpy as np

from exactmix import budget
from exactmix.certified.exact import Real, total
from exactmix.certified.parse import ExactArray
from exactmix.claims.claim import Case, Claim, Source
from exactmix.claims.expressions import Expr, Named, Parameter, Quantity, Sum
from exactmix.claims.instances import endless
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.markov.coupling import maximal_coupling
from exactmix.models import draws
from exactmix.papers.tosh2016.common import row_sums

_SECONDS_A_PAIR = 2e-5


def _off_diagonal(_: Subject, table: ExactArray) -> Real:
    if table.shape[0] != table.shape[1]:
        raise UndefinedError("a coupling of two laws on one space is a square matrix")
    return total(mass for (x, y), mass in np.ndenumerate(table) if x != y)


def _maximal(_: Subject, first: ExactArray, second: ExactArray) -> ExactArray:
    if first.shape != second.shape:
        raise UndefinedError("the two laws are on different spaces")
    budget.require(f"coupling two laws on {first.size:,} points", seconds=first.size**2 * _SECONDS_A_PAIR)
    return maximal_coupling(list(first), list(second))


joint = Parameter("joint", "J", kind="matrix", search=(0, 1), meaning="the joint law of X and Y")
mu = Parameter("mu", r"\mu", kind="vector", search=(0, 1), meaning="a law")
nu = Parameter("nu", r"\nu", kind="vector", search=(0, 1), meaning="a law on the same space")
disagreement = Quantity("disagreement", r"\Pr_{#1}(X \ne Y)", _off_diagonal, args=(joint,), span=(0, 1))
maximal = Quantity(
    "maximal", "J^*", _maximal, args=(mu, nu), array=True, meaning="the maximal coupling, built in rationals"
)


def total_variation(first: Expr, second: Expr) -> Expr:
    return Named("tv", r"{\Vert \mu - \nu \Vert}_{TV}", Sum(abs(first - second)) / 2)


def _vertex(rng: draws.Rng, first: list[Fraction], second: list[Fraction]) -> ExactArray:
    """Draw a vertex of the polytope of couplings, by filling the cells greedily in a random order."""
    rows, columns = list(first), list(second)
    table = np.full((len(rows), len(columns)), Fraction(0), dtype=object)
    for cell in rng.permutation(table.size):
        x, y = divmod(int(cell), len(columns))
        table[x, y] = min(rows[x], columns[y])
        rows[x] -= table[x, y]
        columns[y] -= table[x, y]
    return table


@endless
def couplings(rng: draws.Rng) -> Case:
    size = int(rng.integers(2, 7))
    laws = draws.law(rng, size), draws.law(rng, size)
    vertex = _vertex(rng, *laws)
    return Case(
        joint=draws.pick(rng, vertex, vertex, (vertex + _vertex(rng, *laws)) / 2, np.outer(*np.array(laws)))
    )


@endless
def pairs_of_laws(rng: draws.Rng) -> Case:
    size = int(rng.integers(1, 8))
    return Case(mu=draws.law(rng, size), nu=draws.law(rng, size))


LEMMA_1A = Claim(
    id="lemma-1a",
    title="A coupling bounds the total variation",
    source=Source("Lemma 1(a)", 3),
    statement="However two laws are coupled, the two draws differ at least as often as their total "
    "variation.",
    assume=(joint >= 0, Sum(joint).equals(1)),
    conclude=(
        total_variation(Named("mu", r"\mu", row_sums(joint)), Named("nu", r"\nu", row_sums(joint.T)))
        <= disagreement,
    ),
    instances=couplings,
    narrow="laws on finite sets only",
    proved_for="laws on finite sets",
)

LEMMA_1B = Claim(
    id="lemma-1b",
    title="Some coupling attains the total variation",
    source=Source("Lemma 1(b)", 3),
    statement="Any two laws have a coupling whose draws differ exactly as often as their total variation.",
    assume=(mu >= 0, nu >= 0, Sum(mu).equals(1), Sum(nu).equals(1)),
    conclude=(
        disagreement(maximal).equals(total_variation(mu, nu)),
        row_sums(maximal).equals(mu),
        row_sums(maximal.T).equals(nu),
        maximal >= 0,
    ),
    instances=pairs_of_laws,
    narrow="laws on finite sets only",
    proved_for="laws on finite sets",
)

CLAIMS = (LEMMA_1A, LEMMA_1B)
