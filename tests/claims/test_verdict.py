from dataclasses import dataclass, replace
from fractions import Fraction

import pytest

import exactmix as em
from exactmix.claims.claim import Case, Claim, Repair
from exactmix.claims.expressions import Parameter, Quantity, erf
from exactmix.claims.verdict import judge, judgement_json

x = Parameter("x", "x")
two = Quantity("two", "2", lambda _: 2, integer=True)


def at(*values):
    return lambda rng: [Case(x=value) for value in values]


def tenths(rng):
    while True:
        yield Case(x=Fraction(int(rng.integers(-50, 50)), 10))


@dataclass
class Given:
    works: bool
    name: str = "by decree"

    def prove(self, claim):
        if not self.works:
            raise em.UndecidedError("no rule applies")
        return ("a rule",)


SQUARE = Claim(id="square", assume=(x >= 1,), conclude=(x <= x**2,), instances=at(3, 0.5, 1.25, 2))


def test_the_tally_and_the_tightest_instance():
    judgement = judge(SQUARE)

    assert (judgement.verdict, judgement.surprises) == ("holds", ())
    assert judgement_json(judgement)["instances"] == {
        "holds": 3,
        "violated": 0,
        "out_of_scope": 1,
        "undecided": 0,
        "trivial": 0,
    }
    assert judgement.tightest.parameters == {"x": Fraction(5, 4)}


@pytest.mark.parametrize(("effort", "count"), [("quick", 6), ("full", 60), ("deep", 300)])
def test_instances_are_drawn_until_enough_are_in_scope(effort, count):
    assert judge(replace(SQUARE, instances=tenths, count=60), effort=effort).tally["holds"] == count


def test_the_seed_decides_the_instances():
    claim = replace(SQUARE, instances=tenths, count=20)

    first, again, other = (judgement_json(judge(claim, seed=seed)) for seed in (1, 1, 2))

    assert first == again != other


def test_an_undecided_instance_is_never_a_pass():
    judgement = judge(Claim(id="tie", conclude=(erf(1) <= erf(x),), instances=at(2, 1, 3)))

    assert (judgement.verdict, judgement.first_undecided.parameters) == ("undecided", {"x": 1})
    assert judgement.surprises


def test_an_undecided_hypothesis_cannot_give_a_violation():
    assert em.check("1 < 0", assume="erf(1) <= erf(1)").outcome == "undecided"


@pytest.mark.parametrize("instances", [None, at(), at(0, -1)])
@pytest.mark.parametrize("argument", [None, Given(works=True)])
def test_a_claim_that_no_instance_exercises_is_an_error(instances, argument):
    judgement = judge(replace(SQUARE, instances=instances, argument=argument))

    assert judgement.verdict == "undecided"
    assert "no instance met its hypotheses" in judgement.surprises


def test_a_pinned_counterexample_must_be_one():
    judgement = judge(replace(SQUARE, assume=(), counterexamples=(Case(x=2),)))

    assert judgement.verdict == "refuted"
    assert judgement.surprises == ("pinned counterexample 1 came out holds",)


def test_only_a_proof_that_goes_through_gives_proved():
    proved, failed = (judge(replace(SQUARE, argument=Given(works))) for works in (True, False))

    assert (proved.verdict, judgement_json(proved)["proof"]) == (
        "proved",
        {"argument": "by decree", "rules": ["a rule"]},
    )
    assert (failed.verdict, judgement_json(failed)["proof"]) == ("holds", None)
    assert "no rule applies" in failed.surprises[0]


def test_a_proof_settles_the_ties_that_enclosures_cannot():
    tie = Claim(id="tie", conclude=(erf(x).equals(-erf(-x)),), instances=at(1, 2))
    proved, failed = (replace(tie, argument=Given(works)) for works in (True, False))

    assert (judge(proved).verdict, judge(proved).tally["holds"]) == ("proved", 2)
    assert (judge(failed).verdict, judge(failed).tally["holds"]) == ("undecided", 0)
    assert [em.check(each, parameters={"x": 1}).outcome for each in (proved, failed)] == [
        "holds",
        "undecided",
    ]


def test_a_violation_outweighs_a_proof():
    assert judge(replace(SQUARE, assume=(), argument=Given(works=True))).verdict == "refuted"


@pytest.mark.parametrize(
    ("values", "repairs", "severity"),
    [
        ((1.5, 1.01), (), "rounding"),
        ((1.5, 1), (), "formula"),
        ((1.5, -20.85), (), "formula"),
        ((0,), (Repair("", nondegenerate=(x > 0,)),), "edge"),
        ((0, 0.5), (Repair("", nondegenerate=(x > 0,)),), "formula"),
    ],
)
def test_severity_is_computed_from_every_violation(values, repairs, severity):
    pinned = (Case(x=values[0]),)
    claim = Claim(
        id="steps", conclude=(two <= x,), instances=at(*values), counterexamples=pinned, repairs=repairs
    )

    judgement = judge(replace(claim, severity="edge"))

    assert judgement.severity == severity
    assert bool(judgement.surprises) == (severity != "edge")


@pytest.mark.parametrize(("bound", "severity"), [(0.5, "rounding"), (0, "formula"), (-20.85, "formula")])
def test_rounding_alone_must_mend_a_bound_on_a_single_step(bound, severity):
    one = Quantity("one", "1", lambda _: 1, integer=True)

    for conclusion in (one <= x, x >= one):
        assert judge(Claim(id="step", conclude=conclusion, instances=at(0.5, bound))).severity == severity


def test_a_repair_must_survive_the_counterexamples():
    claim = replace(SQUARE, assume=(), instances=at(2), counterexamples=(Case(x=0.5),))
    (repair,) = replace(claim, repairs=(Repair("Too little.", assume=(x > 0,)),)).repaired()

    assert (repair.id, repair.kind, repair.of) == ("square/repaired", "repair", "square")
    assert judge(repair).verdict == "refuted"


def test_the_factor_of_a_sharper_claim():
    factor = judgement_json(judge(replace(SQUARE, beats=2 * x)))["factor"]

    assert [factor[key]["lo"] for key in ("min", "median", "max")] == ["2.5", "4", "6"]


def test_prose_alone_is_not_checkable():
    judgement = judge(Claim(id="hard"))

    assert (judgement.verdict, judgement.surprises) == ("not-checkable", ())
