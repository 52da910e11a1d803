import inspect
import json
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import product

import pytest

import exactmix as em
from exactmix import progress
from exactmix.claims.catalogue import find
from exactmix.claims.claim import Case, Claim
from exactmix.claims.expressions import Parameter, Quantity, Sum, eps
from exactmix.errors import quoted
from exactmix.models.proposals import Candidate
from exactmix.search.shrink import complexity, shrink
from exactmix.search.space import all_families
from exactmix.testing import assert_holds, assert_no_counterexample

TRUE = "lambda2 <= norm2(tanh(abs(W) / 4))**2 * 1.001"


def test_without_a_violation_it_gives_the_tightest_instance_and_its_coverage():
    result = em.hunt("lambda2 <= norm2(W)**2 / 15", size=(2, 3), budget=1234)
    assert (result.outcome, result.stopped, result.tried, result.witness) == ("holds", "budget", 1234, None)
    assert 0.93 < result.ratio.lo <= result.ratio.hi < Fraction(15, 16)
    assert em.check(result.claim, result.tightest.model).outcome == "holds"
    coverage = result.coverage
    assert set(coverage["shapes"]["rbm"]) == {f"{n}x{m}" for n in (1, 2) for m in (1, 2, 3)}
    assert sum(coverage["shapes"]["rbm"].values()) == coverage["in_scope"]
    assert sum(coverage[key] for key in ("in_scope", "out_of_scope", "undefined", "undecided")) == 1234
    assert sum(coverage["origins"].values()) == 1234


FIELDS = ("mrf", "potts", "hard-core", "colouring")


@pytest.mark.parametrize("family", all_families())
def test_every_family(family):
    formula = {"chain": "tau <= 30", "gaussian-rbm": "normF(W / sigma) <= 1"}.get(family, "norm1(W) <= 1")
    formula = "log_z <= 2" if family in FIELDS else formula
    result = em.hunt(formula, family=family)
    assert result.witness.model.type == family
    assert em.replay(result).confirmed


def test_hypotheses_that_are_never_met():
    result = em.hunt("tau <= 0", assume="n > 3", budget=300)
    assert (result.outcome, result.tightest, result.coverage["out_of_scope"]) == ("out-of-scope", None, 300)


def test_undefined_instances_are_counted_and_refute_nothing():
    result = em.hunt("1 / log(n) > 0.5", budget=300)
    assert result.outcome == "holds" and result.coverage["undefined"] > 0
    assert not any(shape.startswith("1x") for shape in result.coverage["shapes"]["rbm"])


def test_a_violation_that_only_floats_see_is_not_reported():
    result = em.hunt("(x + 1e17) - 1e17 >= x / 2", ranges={"x": (1, 2)}, budget=100)
    assert result.outcome == "holds" and result.coverage["undecided"] > 0


def test_ties_that_the_engine_cannot_decide_are_counted_as_undecided():
    touching = em.hunt("erf(x) + erf(-x) <= max(0, x - 2)", ranges={"x": (1, 3)}, budget=100)
    assert touching.tightest.outcome == "holds" and touching.coverage["undecided"] > 0
    assert em.hunt("erf(x) + erf(-x) <= 0", ranges={"x": (1, 3)}, budget=20).outcome == "undecided"


def test_constants_beyond_the_range_of_floats_go_to_the_engine():
    assert em.hunt("n * 1e400 <= c", parameters={"c": "2e400"}).witness.model.n == 3
    assert em.hunt("tau <= 3", eps="1e-400").outcome == "violated"


def test_a_construction_is_shrunk_through_its_parameters():
    model = em.hunt("theorem-15", ranges={"T": (0.01, 0.02)}).witness.model
    assert (model.n, model.m) == (2, 2)


def test_fixed_and_free_parameters():
    assert em.hunt("corollary-5", eps="1/3").witness.parameters == {"eps": Fraction(1, 3)}
    found = em.hunt("c * x <= 7", parameters={"c": 2}, ranges={"x": (3, 4)}).witness.parameters
    assert found == {"c": 2, "x": 4}
    assert em.hunt("d(t) <= 0.9", ranges={"t": (20, 30)}).witness.parameters["t"] in range(20, 31)


def test_a_claim_with_no_float_form_uses_its_own_instances():
    result = em.hunt("remark-softmax-two")
    assert result.coverage["arithmetic"] == "certified"
    assert (result.witness.model.n, result.witness.model.m) == (1, 1)
    assert em.replay(result).confirmed


def test_a_finite_list_of_instances_is_exhausted():
    cases = [Case(em.DBM([[[weight]], [[1]]])) for weight in range(7)]
    result = em.hunt(replace(find("remark-dbm-unrolling"), instances=lambda _: cases))
    assert (result.outcome, result.stopped, result.tried) == ("holds", "exhausted", 7)


def test_shrinking():
    start = Candidate.near(em.RBM([[0.3123, -7.77], [0.02, 2.71828]], [1.234, -5], [0.1, 0.2]))
    small = shrink(start, {}, lambda candidate: bool((abs(candidate["W"] - 2.715) < 0.006).any()), 1000)
    assert small.model() in (em.RBM([[2.71]]), em.RBM([[2.72]]))
    assert complexity(small) < complexity(start)


@pytest.mark.parametrize(
    ("claim", "budget"), [(TRUE, 1600), ("normF(W) <= 1.4 * norm2(W)", None), ("lemma-1b", 12)]
)
def test_the_result_depends_on_the_seed_and_not_on_the_workers(claim, budget):
    alone = em.hunt(claim, budget=budget, seed=3).to_json()
    assert em.hunt(claim, budget=budget, seed=3, jobs=2).to_json() == alone
    other = em.hunt(claim, budget=budget, seed=4).to_json()
    assert other | {"seed": 3} != alone


def interrupt_after_one_round(items, label, total):
    yield next(iter(items))
    raise KeyboardInterrupt


def test_an_interrupt_leaves_the_best_so_far():
    with progress.listening(interrupt_after_one_round):
        result = em.hunt(TRUE)
    assert (result.stopped, result.tried, result.tightest.outcome) == ("interrupted", 500, "holds")


@pytest.mark.parametrize(
    ("claim", "options", "message"),
    [
        ("tau <= 3", {"size": "0x2"}, "size must be"),
        ("tau <= 3", {"size": "big"}, "size must be"),
        ("tau <= 3", {"size": "11x11"}, "limited to 20 units"),
        ("n <= 3", {"size": 10**6}, "limited to a size"),
        ("tau <= 3", {"size": "2x3", "family": "chain"}, "one number"),
        ("tau <= 3", {"family": "tree"}, "family must be"),
        ("corollary-5", {"family": "dbm"}, "speaks of rbm"),
        ("tau <= 3", {"budget": 0}, "budget"),
        ("tau <= 3", {"seed": -1}, "seed"),
        ("tau <= 3", {"eps": 1}, "eps must be"),
        ("gap <= 3", {"eps": 0.1}, "no parameter 'eps'"),
        ("tau <= 3", {"ranges": {"eps": (0.5, 0.1)}}, "must rise"),
        ("tau <= 3", {"ranges": {"eps": 0.5}}, "two numbers"),
        ("tau <= 3", {"ranges": {"eps": (0.1, 0.2)}, "eps": 0.1}, "both fixed"),
        ("theorem-19", {}, "not checkable"),
    ],
)
def test_bad_options(claim, options, message):
    with pytest.raises(em.ExactmixError, match=message):
        em.hunt(claim, **options)


def test_a_result_prints_as_text_and_as_html():
    result = em.hunt("norm1(W) < 1")
    assert repr(result.witness.model) in repr(result) and "first certified violation" in repr(result)
    assert "norm1(W) &lt; 1" in result._repr_html_() and "(W) <" not in result._repr_html_()
    with pytest.raises(TypeError):
        bool(result)


def test_the_assertions_pass_only_on_a_pass():
    assert assert_no_counterexample(TRUE, budget=100).tried == 100
    assert assert_holds("tau <= 2", em.RBM([[0.1]]), eps=0.01).lhs.lo == 2
    with pytest.raises(AssertionError, match="no model met"):
        assert_no_counterexample(TRUE, assume="n > 9", budget=20)
    with pytest.raises(AssertionError, match="out-of-scope"):
        assert_holds("corollary-5", em.RBM([[5]]))
    with progress.listening(interrupt_after_one_round), pytest.raises(KeyboardInterrupt):
        assert_no_counterexample(TRUE)


@pytest.mark.parametrize(
    "assertion", [assert_no_counterexample, lambda claim, **k: assert_holds(claim, em.RBM([[0.1]]), **k)]
)
def test_a_failed_assertion_carries_its_witness(assertion):
    with pytest.raises(AssertionError) as failure:
        assertion("corollary-5", eps=0.01)
    assert em.replay(json.loads(str(failure.value).splitlines()[-1])).confirmed


def test_a_hunt_that_meets_no_hypothesis_says_what_to_change():
    shown = repr(em.hunt("tau <= 3", assume="n == 5", size="2x3", budget=30))
    assert "stop at 2x3" in shown and "--size" in shown and "--eps" in shown


def test_the_start_is_searched():
    found = em.hunt("d_from(1, start) <= 1 - 2**(-m)", assume="b == 0")
    assert found.outcome == "violated" and any(found.witness.parameters["start"])
    assert em.replay(found).methods == ("brute-force",) and em.replay(found).confirmed
    fixed = em.hunt("d_from(1, start) <= 0.1", parameters={"start": [1, 0]})
    assert fixed.witness.parameters["start"].tolist() == [1, 0]


@pytest.mark.parametrize("family", [each for each in all_families() if each != "chain"])
def test_the_start_is_searched_and_shrunk_in_every_family(family):
    found = em.hunt(f"sum(start) <= 0 * {'log_z' if family in FIELDS else 'n'}", family=family)
    start = found.witness.parameters["start"]
    # A graph's start has a value for each vertex, and two layers need two vertices.
    assert len(start) <= 1 + (family in ("dbm", "ising", "boltzmann")) and sum(start) in range(1, 10)


def test_choices_arrays_and_what_the_own_instances_leave_out_are_searched():
    side = Parameter("side", "s", kind="choice", choices=("left", "right"), default="left")
    is_right = Quantity("is_right", "r", _is_right, args=(side,))
    assert em.hunt(Claim(id="choice", conclude=(is_right <= 0,))).outcome == "violated"
    x = Parameter("x", "x", kind="vector", default="0,0")
    assert em.hunt(Claim(id="array", conclude=(Sum(x) <= 1,))).outcome == "violated"
    own = Claim(id="own", conclude=(is_right + eps >= "1/100",), instances=lambda _: [Case(side="left")] * 50)
    assert em.hunt(own).outcome == "violated"


def _is_right(_, side):
    return int(side == "right")


ODD = [None, 3, 1.5, True, b"x", "?", [None], {1: 2}, {"x": None}, object(), 10**5000, [10**5000], em.RBM]


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (em.hunt, {"claim": "1 <= 2"}),
        (em.sweep, {"model": [[1]], "formulas": "r * n", "over": "r", "values": [1]}),
        (em.replay, {"source": None}),
    ],
)
def test_a_bad_argument_never_raises_a_raw_exception(function, arguments):
    raw = []
    for name, value in product(inspect.signature(function).parameters, ODD):
        if (name, value) in (("jobs", 3), ("scheduler", "?")):
            continue
        try:
            with suppress(em.ExactmixError):
                function(**arguments | {name: value})
        except Exception as error:
            raw.append((name, quoted(value), error))
    assert not raw
