"""`prove` agrees with `check` at points of its regions, and with closed forms."""

import json
import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import exactmix as em
from exactmix.certified.enclosure import Enclosure
from exactmix.certified.precision import precision
from exactmix.certified.rationals import rational_ball
from exactmix.claims.comparing import measure
from exactmix.claims.expressions import Parameter, norm1
from exactmix.claims.families import Family
from exactmix.claims.lookup import resolve
from exactmix.claims.quantities import W
from exactmix.claims.subject import Subject
from exactmix.progress import listening
from exactmix.ranges.formulas import BoxValues, RangeProblem
from exactmix.samplers.named import sampler_of

SIGNS = "[[r, -r], [-r, r]]"
FAMILIES = {
    "rbm": '{"type": "rbm", "W": [[r], [-2*r*r]], "a": [0.3, log(1 + r)], "offset": r/3}',
    "softmax": '{"type": "softmax-rbm", "W": [[[r, 0]], [[1, -r]], [[0.5, exp(r)]]]}',
    "dbm": '{"type": "dbm", "weights": [[[r]], [[1 - 2*r]]], "biases": [[0.1], [r], [-1]]}',
    "ising": '{"type": "ising", "graph": "cycle(3)", "beta": r, "field": 0.2}',
    "boltzmann": '{"type": "boltzmann", "fields": [r, 0, 1], "edges": [[0, 2, r], [2, 1, -1.3]]}',
    "potts": '{"type": "potts", "graph": "path(2)", "q": 3, "beta": 2*r}',
    "hard-core": '{"type": "hard-core", "graph": "path(3)", "fugacity": 3*r}',
    "mrf": '{"type": "mrf", "values": [3, 2], '
    '"factors": [{"units": [0, 1], "weights": [[1, r], [0, 1], [2 - r, 1]]}]}',
}
SAMPLERS = (
    *("alternating", "glauber", "metropolis", "scan", "random-block", "flip-the-state", "visible", "hidden"),
    *("lazy(alternating)", "lazy(lazy(visible))", "lazy(metropolis)", "Cycle(Redraw(1), glauber)"),
)
OF_A_CHAIN = (
    "gap",
    "sigma2",
    "tau(1/50)",
    "d(0)",
    "d(1)",
    "d(4)",
    "d_from(2, start)",
    "dbar(2)",
    "pi_min",
    "states",
)
OF_A_MODEL = ("log_z", "entropy[glauber]", "ergodic[metropolis]", "reversible[glauber]", "degree + N")
OF_WEIGHTS = (
    "norm1(W)",
    "norm2(W)",
    "normF(W)*normmax(W)",
    "norm21(W.T)",
    "sum(W @ ones(m)) + prod(rowsum(W))",
)


def assert_encloses(family, sampler, formulas, side):
    """Compare each formula's form on a box with its certified value at a point. Return how many have one."""
    family, sampler, share, compared = Family.read(family), sampler_of(sampler), Fraction(9, 10), 0
    point = side.lo + share * (side.hi - side.lo)
    subject = Subject(family.at({"r": point}), sampler)
    for formula in formulas:
        claim = resolve(f"{formula} >= r", names=["r"])
        with precision(128):
            problem, tree = RangeProblem(claim, family, sampler, ["r"], {}), claim.conclude[0].lhs
            if problem.why_out_of_scope:
                continue
            try:
                truth = measure(tree, subject, problem.settings)
            except em.UndefinedError:
                with pytest.raises(em.UndefinedError):
                    BoxValues(problem, [side]).value(tree)
                continue
            found, compared = BoxValues(problem, [side]).value(tree), compared + 1
            if isinstance(found, Fraction):
                assert truth == found, formula
                continue
            form = found.rest + sum(slope * rational_ball(2 * share - 1) for slope in found.slopes)
            assert form.overlaps(truth.ball()) and found.span.ball().overlaps(truth.ball()), formula
            assert found.span.hi - found.span.lo < 1000 * (side.hi - side.lo), formula
    return compared


NARROW = Enclosure(Fraction(7, 10), Fraction(7001, 10000))


@pytest.mark.parametrize(("k", "name"), list(enumerate(FAMILIES)))
def test_each_quantity_on_a_box_encloses_its_value_at_a_point(k, name):
    assert assert_encloses(FAMILIES[name], "alternating", (*OF_A_MODEL, *OF_WEIGHTS), NARROW) >= 5
    samplers = ("alternating", *SAMPLERS[1 + k % 3 :: 3])
    assert sum(assert_encloses(FAMILIES[name], each, OF_A_CHAIN, NARROW) for each in samplers) >= 10


def test_tempering_and_the_couplings_of_spins_are_followed():
    assert assert_encloses("[[3*r]]", "tempering(1, 1/2)", OF_A_CHAIN, NARROW) == len(OF_A_CHAIN)
    assert assert_encloses(FAMILIES["ising"], "glauber", ("eigmax(tanh(J))", "beta + sum(h)"), NARROW) == 2


def outcomes(found):
    return [region.outcome for region in found.regions]


def outcomes_at(found, r):
    return {region.outcome for region in found.regions if region.box["r"][0] <= r <= region.box["r"][1]}


@pytest.mark.parametrize("seed", range(8))
def test_generated_claims_agree_with_check(seed):
    rng = np.random.default_rng(seed)
    family, sampler = list(FAMILIES.values())[seed], ("glauber", "scan")[seed % 2]
    left = rng.choice(["gap", "log(tau)", "d(2)/lambda2", "tau", "log_z*pi_min"])
    middle = Subject(Family.read(family).at({"r": "0.9"}), sampler)
    level = float(measure(resolve(f"{left} > 0").conclude[0].lhs, middle, {"eps": Fraction(1, 4)}))
    claim = f"{left} {rng.choice(['<', '<=', '>', '>='])} {level:.3f} + 2*sinh(r - 0.9)"
    options = {"sampler": sampler, "assume": "r < 1.5 or r > 1.75"}
    found = em.prove(claim, family, ranges={"r": "0.1:1.9"}, **options)
    ends = [region.box["r"] for region in found.regions]
    assert (ends[0][0], ends[-1][1]) == (Fraction(1, 10), Fraction(19, 10))
    assert all(first[1] == second[0] for first, second in pairwise(ends))
    assert found.share("undecided") < 1e-8 and {"holds", "violated", "out-of-scope"} <= set(outcomes(found))
    for region in found.regions:
        for r in region.box["r"] if region.outcome != "undecided" else ():
            assert em.check(claim, family, parameters={"r": r}, **options).outcome == region.outcome


def test_a_switch_point_is_found_to_nine_places_and_the_witness_replays(tmp_path):
    found = em.prove("corollary-5", "[[r]]", ranges={"r": "0.1:1.9"}, eps=0.01)
    assert (found.outcome, outcomes(found)) == ("violated", ["violated", "undecided", "holds"])
    low, high = found.regions[1].box["r"]
    assert low**2 < Fraction(2, 5) < high**2 and high - low < 1e-9
    assert (found.point["r"] * 10).denominator == 1
    (path := tmp_path / "witness.json").write_text(json.dumps(found.to_json()["witness"]))
    assert em.replay(path).confirmed


def test_two_parameters_tile_the_range_around_a_known_boundary():
    found = em.prove("normF(W) <= 1", "[[r, s]]", ranges={"r": (0, 1), "s": (0, 1)})
    assert found.share("holds") < math.pi / 4 < 1 - found.share("violated")
    assert found.share("undecided") < 0.01
    assert sum(math.prod(high - low for low, high in each.box.values()) for each in found.regions) == 1


def test_eps_varies_on_a_model_that_does_not():
    found = em.prove("tau <= 3", em.RBM([[3, -3], [-3, 3]]), ranges={"eps": "0.01:0.9"})
    low, high = found.regions[1].box["eps"]
    assert outcomes(found) == ["violated", "undecided", "holds"]
    assert low < em.GibbsChain(em.RBM([[3, -3], [-3, 3]])).distance(3, digits=15) < high


def test_a_default_is_computed_only_from_what_does_not_vary():
    assert em.prove("theorem-3", [[0.1]], ranges={"eps": "0.005:0.02"}).outcome == "violated"
    with pytest.raises(em.InputError, match="default of c1 and c2 varies"):
        em.prove("theorem-3", "[[r]]", ranges={"r": "0.1:1"})


def test_a_violation_too_narrow_to_sample_is_found():
    claim = "lambda2 <= 1 - exp(-(10**8*(r - 1.23456789))**2)"
    found = em.prove(claim, SIGNS, ranges={"r": (1, 2)})
    assert found.outcome == "violated" and 0 < found.share("violated") < 1e-7
    assert outcomes_at(found, Fraction("1.23456789")) == {"violated"}


def test_a_violation_at_a_fraction_that_is_no_decimal_is_found():
    found = em.prove("lambda2 > 0", "[[3*r - 1]]", ranges={"r": (0, 1)})
    assert (found.outcome, found.point) == ("violated", {"r": Fraction(1, 3)})


def test_a_violation_at_one_point_is_found():
    found = em.prove("lambda2 > 0", "[[r]]", ranges={"r": (-1, 2)})
    assert (found.outcome, found.point) == ("violated", {"r": 0})


@pytest.mark.parametrize(
    ("claim", "family", "pole"),
    [
        ("gap <= 1 + 1/(3*r - 1)**2", "[[r]]", Fraction(1, 3)),
        ("gap >= 0", "[[tanh(1/(r - 1/2))]]", Fraction(1, 2)),
        ("norm1(W) > 1", "[[1/r - 1/r]]", 0),
        ("(r - 1)/(r - 1) > 0", None, 1),
        ("log_z > -100", '{"type": "hard-core", "graph": "path(2)", "fugacity": r**2}', 0),
    ],
)
def test_a_point_where_the_claim_is_undefined_neither_holds_nor_fails(claim, family, pole):
    found = em.prove(claim, family, ranges={"r": (-1, 2)})
    assert outcomes_at(found, pole) <= {"undecided", "out-of-scope"} and found.share("undecided") < 1e-6


@pytest.mark.parametrize(
    ("claim", "family", "point"),
    [
        ("ergodic[metropolis]", "[[r]]", 0),
        ("degree >= 1", "[[r - 1]]", 1),
        ("reversible == 0", "[[r - 1]]", 1),
        ("d[flip-the-state](1) > 0.1", "[[r]]", 0),
        ("norm1(W) > 0", '{"type": "softmax-rbm", "W": [[[r]], [[1]]]}', 1),
    ],
)
def test_a_point_where_the_structure_changes_is_not_passed_over(claim, family, point):
    assert em.check(claim, family, parameters={"r": point}).outcome == "violated"
    found = em.prove(claim, family, ranges={"r": (point - 0.25, point + 0.25)})
    assert "holds" in outcomes(found) and "holds" not in outcomes_at(found, point)
    assert (found.outcome, found.point) == ("violated", {"r": point})


def test_beta_exists_only_where_the_edges_agree():
    family = '{"type": "ising", "fields": [0, 0, 0], "edges": [[0, 1, r], [1, 2, 5]]}'
    found = em.prove("beta < 0", family, ranges={"r": (4, 6)})
    assert (found.outcome, found.point) == ("violated", {"r": 5})


def test_a_hypothesis_that_ends_inside_the_range_leaves_the_claim_proved():
    found = em.prove("gap > 0.3", SIGNS, ranges={"r": (0, 5)}, assume="normF(W)**2 < 8")
    assert (found.outcome, outcomes(found)) == ("proved", ["holds", "out-of-scope"])
    assert abs(found.regions[0].box["r"][1] - math.sqrt(2)) < 1e-9
    found = em.prove("gap > 0.3", FAMILIES["ising"], ranges={"r": (0, 1)})
    assert found.outcome == "out-of-scope" and "not bipartite" in found.reason


def test_half_lines_and_tight_ends():
    assert em.prove("lambda2 <= norm2(W)**2/16", SIGNS, ranges={"r": "0:inf"}).outcome == "proved"
    assert em.prove("tau <= 2", "[[tanh(r)]]", ranges={"r": "-inf:inf"}).outcome == "proved"
    found = em.prove("norm1(W) <= 1000", SIGNS, ranges={"r": "sqrt(2):inf"})
    assert found.to_json()["regions"][0] == {"box": {"r": ["sqrt(2)", "500"]}, "outcome": "holds"}
    assert (found.regions[-1].box["r"][1], found.regions[-1].outcome) == (math.inf, "violated")


def test_a_mixing_time_fails_on_a_whole_half_line():
    found = em.prove("tau <= 5", SIGNS, ranges={"r": "0:inf"})
    assert outcomes(found) == ["holds", "undecided", "violated"]


def test_a_claim_is_not_proved_where_there_is_no_model():
    found = em.prove("r < 5", '{"type": "gaussian-rbm", "W": [[1]], "sigma": [r]}', ranges={"r": (-1, 0)})
    assert "holds" not in outcomes(found)


def test_a_default_array_is_not_read_from_weights_that_vary():
    weights = Parameter("x", "x", kind="vector", default=lambda subject, _: subject.model.W[0])
    with pytest.raises(em.InputError, match="default of x varies"):
        em.prove(em.Claim(id="small", conclude=norm1(W) + weights <= 9), "[[r]]", ranges={"r": (0, 7)})


def test_ctrl_c_and_the_limits_leave_the_rest_undecided():
    def impatient(items, label, total):
        for count, item in enumerate(items):
            if label == "Examining boxes" and count == 12:
                raise KeyboardInterrupt
            yield item

    with listening(impatient):
        interrupted = em.prove("tau <= 5", SIGNS, ranges={"r": (0, 6)})
    with em.limits(seconds=0.05):
        limited = em.prove("tau <= 5", SIGNS, ranges={"r": (0, 6)})
    for found, cause in ((interrupted, "interrupted"), (limited, "limit")):
        assert found.stopped == cause and 1e-6 < found.share("undecided") < 1
        assert sum(high - low for low, high in (region.box["r"] for region in found.regions)) == 6


def test_a_model_past_the_limits_is_refused():
    with pytest.raises(em.LimitError):
        em.prove("gap[glauber] > 0", [["r"] * 9] * 9, ranges={"r": (0, 1)})


@pytest.mark.parametrize(
    ("claim", "family", "ranges", "message"),
    [
        ("conductance > 0", SIGNS, ["r=0:1"], "cannot follow conductance"),
        ("gap > 0", '{"type": "gaussian-rbm", "W": [[r]]}', ["r=0:1"], "only on models with discrete"),
        ("d(t) > 0", [[1]], ["t=0:9"], "only a real number can vary"),
        ("d(r) > 0", SIGNS, ["r=0:9"], "number of steps"),
        ("gap > 0", '{"type": "colouring", "graph": "path(2)", "q": r}', ["r=2:5"], "cannot vary"),
        ("gap > 0", SIGNS, ["r=0:1", "s=0:1"], "no parameter 's'"),
        ("gap > 0", "[[r, s]]", ["r=0:1"], "'s', which has no value"),
        ("p + q + r + s + x > 0", None, [f"{name}=0:1" for name in "pqrsx"], "one to four"),
        ("corollary-5", [[1]], ["eps=0.1:2"], "eps must be"),
    ],
)
def test_bad_input_is_refused_by_name(claim, family, ranges, message):
    with pytest.raises(em.InputError, match=message):
        em.prove(claim, family, ranges=ranges)
