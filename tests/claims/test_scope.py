"""A verdict says all that it rests on: undefined parts, unstated hypotheses, and what was tried or proved."""

import itertools
import json
from fractions import Fraction

import pytest

import exactmix as em
from exactmix.claims.bounds import bounds_for, standing
from exactmix.claims.catalogue import catalogue_of
from exactmix.claims.checking import evaluate
from exactmix.claims.claim import implied_conditions
from exactmix.claims.expressions import Parameter, norm1
from exactmix.claims.lookup import resolve
from exactmix.claims.outcome import unmet_condition
from exactmix.cli.app import run
from exactmix.cli.catalogue import verdict_table
from exactmix.errors import APERIODIC, BIPARTITE, IRREDUCIBLE
from exactmix.report.folder import write_report
from exactmix.testing import claim_tests

FLIP = em.MarkovChain([[0, 1], [1, 0]])
TRIANGLE = em.Ising([0, 0, 0], [(0, 1, -9), (1, 2, -9), (0, 2, -9)])
ANTIFERROMAGNET = """name = "t"
citation = "c"
[[claim]]
id = "af"
statement = "No antiferromagnet is frustrated."
assume = ["W <= 0"]
conclude = "log_z >= sum(abs(W))/4"
models = ["ising"]
"""
# On the chain that flips at every step, from the worst outcome to the best.
PARTS = {
    "gap > 0": "violated",
    "erf(1) + 0*gap <= erf(1)": "undecided",
    "tau < 5": "out-of-scope",
    "states == 2": "holds",
}


@pytest.mark.parametrize("parts", list(itertools.product(PARTS, repeat=2)), ids=" and ".join)
def test_a_conjunction_comes_out_as_its_worst_part(parts):
    assert em.check(" and ".join(parts), FLIP).outcome == PARTS[min(parts, key=list(PARTS).index)]


@pytest.mark.parametrize(
    ("formula", "weights", "outcome"),
    [
        ("log(W) < 0", [[0, 2]], "violated"),
        ("1 > 1/W + a", [["1/2", 0]], "violated"),
        ("log(W) < 0", [[0, "1/2"]], "out-of-scope"),
        ("sum(log(W)) < 0", [[0, 2]], "out-of-scope"),
    ],
)
def test_an_undefined_entry_does_not_hide_a_false_one(formula, weights, outcome):
    found = em.check(formula, weights)

    assert found.outcome == outcome
    assert em.replay(found).confirmed == (outcome == "violated")


@pytest.mark.parametrize("formula", ["norm1(W) < 1 and log(1 - norm1(W)) < 9", "sqrt(W) < 2 + sqrt(-W)"])
def test_a_hunt_sees_past_what_is_undefined(formula):
    expected = "violated" if " and " in formula else "holds"  # The second is defined only where W is 0.

    assert em.hunt(formula, size="1x1", budget=200).outcome == expected


def test_a_stronger_entry_is_refuted_with_the_weaker():
    shared = {"models": ["chain"], "assume": ["pi_min > 0.3", "states == 2"], "size": "2x2"}
    claims = [
        em.Claim(id="weaker", conclude="gap > 0", **shared),
        em.Claim(id="stronger", conclude=["gap > 0", "tau < 1e999"], **shared),
    ]

    record = em.verify(catalogue=em.Catalogue("v", "c", claims), effort="quick")

    assert [entry["verdict"] for entry in record["claims"]] == ["refuted", "refuted"]


MODELS = [
    FLIP,
    em.MarkovChain([[1, 0], [0, 1]]),
    em.MarkovChain([[1, 0], [1, 0]]),
    TRIANGLE,
    em.RBM([[0]]),
    em.SoftmaxRBM([[[0]], [[1]], [[2]]]),
]
NAMES = "n m K W a b states tau d(1) d_from(1,start) gap lambda2 conductance pi_min log_z best_c1 ergodic"


@pytest.mark.parametrize(
    "sampler", ["alternating", "glauber", "metropolis", "lazy(metropolis)", "flip-the-state", "visible"]
)
def test_every_condition_that_excludes_a_model_was_declared(sampler):
    met = set()
    for name, model in itertools.product(NAMES.split(), MODELS):
        claim = resolve(f"{name} < 99")
        if (unmet := unmet_condition(evaluate(claim, model, sampler=sampler))) is not None:
            assert unmet in implied_conditions(claim, [model.type], em.GibbsChain(MODELS[4], sampler).sampler)
            met.add(unmet)
    assert BIPARTITE in met


def test_a_check_names_its_conditions_and_the_one_that_failed():
    found = em.check("tau < 5", FLIP)

    assert found.to_json()["conditions"] == [
        {"text": IRREDUCIBLE, "excluded": 0},
        {"text": APERIODIC, "excluded": 1},
    ]
    assert f"{APERIODIC}, which is false here" in repr(found)
    assert em.check("log(gap) < 1", FLIP).to_json()["conditions"][0]["text"] == "log(gap) is defined"
    for unconditional in (em.check("tau < 5", [[1]]), em.check("tau < 5", FLIP, assume="ergodic")):
        assert not {IRREDUCIBLE, APERIODIC} & {each["text"] for each in unconditional.to_json()["conditions"]}


def test_a_hidden_hypothesis_is_printed_wherever_the_claim_is(tmp_path, capsys):
    path, out = tmp_path / "af.toml", tmp_path / "out"
    path.write_text(ANTIFERROMAGNET)
    mine = ["--catalogue", str(path)]

    assert run(["verify", *mine, "--effort", "quick", "--out", str(out), "--jobs", "1"]) == 0
    (entry,) = json.loads((out / "report.json").read_text())["claims"]
    (condition,) = entry["conditions"]
    assert condition["text"] == BIPARTITE and 0 < condition["excluded"] <= entry["instances"]["out_of_scope"]
    for text in (capsys.readouterr().out, (out / "README.md").read_text(), (out / "index.html").read_text()):
        assert f"{BIPARTITE} (excluded {condition['excluded']})" in text and "2 to 4 vertices" in text
    edge = '{"type": "ising", "fields": [0, 0], "edges": [[0, 1, -1]]}'
    for command in (["claims"], ["claims", "af"], ["check", "af", edge], ["hunt", "af", "--budget", "50"]):
        for option in ([], ["--json"]):
            assert run([*command, *mine, *option]) == 0
            assert BIPARTITE in capsys.readouterr().out
    assert run(["check", "af", edge, *mine, "--out", str(tmp_path / "af.tex")]) == 0
    assert BIPARTITE in (tmp_path / "af.tex").read_text()


def test_a_hunt_counts_what_each_condition_excluded():
    coverage = em.hunt("norm1(W) >= 0", family="ising", budget=300).coverage

    assert coverage["conditions"] == [{"text": BIPARTITE, "excluded": coverage["undefined"]}]
    assert coverage["undefined"] > 0 and "rbm" in coverage["untried"]


def test_a_verdict_says_what_was_not_tried():
    claim = em.Claim(id="c", conclude="d(t + 1) <= d(t) + 1e-9", size="1x1")

    (entry,) = em.verify(catalogue=em.Catalogue("m", "", [claim]), effort="quick")["claims"]

    fields = ["mrf", "potts", "hard-core", "colouring"]
    assert entry["tried"]["untried"] == [
        "softmax-rbm",
        "dbm",
        "ising",
        "boltzmann",
        *fields,
        "chain",
        "gaussian-bernoulli-rbm",
    ]
    text = " ".join(" ".join(verdict_table([entry])).split())
    assert "rbm, 1 × 1; t from " in text and "the sampler alternating only; no softmax-rbm or" in text


def test_a_claim_that_could_not_fail_says_so(tmp_path):
    claims = [em.Claim(id="idle", conclude="gap <= 1"), em.Claim(id="real", conclude="n*m >= n")]
    mine = em.Catalogue("m", "", claims)

    idle, real = em.verify(catalogue=mine, effort="quick", out=tmp_path)["claims"]

    assert "nothing could have failed" in idle["warnings"][0] and not real["warnings"]
    assert "Warning: m:idle: nothing could have failed" in "\n".join(verdict_table([idle, real]))
    assert all(
        "nothing could have failed" in (tmp_path / name).read_text() for name in ("README.md", "index.html")
    )
    assert "could not have failed" in repr(em.hunt("gap <= 1", size="1x1", budget=50))
    with pytest.warns(UserWarning, match="nothing could have failed"):
        claim_tests(mine, effort="quick")(mine["idle"])


def test_a_proof_says_what_it_covers(tmp_path, capsys):
    record = em.verify("lemma-2/repaired", effort="quick")
    (entry,) = record["claims"]
    entry |= {"verdict": "proved", "formal": entry["formal"] | {"checked": True}}

    write_report(record, tmp_path, catalogue_of())
    run(["claims", "lemma-2/repaired"])

    assert "is_chain C ->" in entry["formal"]["statement"]
    pages = [(tmp_path / name).read_text() for name in ("README.md", "index.html")]
    for text in (*pages, " ".join(verdict_table([entry])), capsys.readouterr().out):
        assert "finite chains only" in " ".join(text.split())


def test_only_a_true_statement_is_offered_as_a_bound():
    model = em.RBM([[Fraction(i * 40 + j + 1, 10**7) for j in range(40)] for i in range(40)])

    found = bounds_for(model)

    assert {standing(each.claim) for each in found} == {"proved"}
    assert "corollary-5/repaired" in [each.claim.id for each in found]
    for each in found:
        assert each.outcome == "out-of-scope" or all(given.truth == "true" for given in each.hypotheses)


def test_a_false_bound_is_listed_only_where_it_fails():
    def outcomes(weight):
        return {each.claim.id: each.outcome for each in bounds_for(em.RBM([[weight]]), eps=0.01)}

    assert em.check("corollary-5", [[1.5]], eps=0.01).outcome == "holds"
    assert outcomes(0.1)["corollary-5"] == "violated" and "corollary-5" not in outcomes(1.5)


def test_the_page_of_an_analysis_draws_no_false_bound(tmp_path):
    assert run(["analyze", "[[1.5]]", "--eps", "0.01", "--out", str(tmp_path / "page.html")]) == 0

    page = (tmp_path / "page.html").read_text()
    assert "Corollary 5 repaired" in page and "Corollary 5 as printed" not in page


@pytest.mark.parametrize("id", ["lemma-4", "Lemma 4", "tosh2016:lemma-4", "tosh2016:lemma-99"])
def test_a_witness_cannot_bring_its_own_formulas_under_an_id(id):
    forged = em.check("tau < 0", [[0.1]]).witness().to_json() | {"claim": id, "conclude": ["tau < 0"]}

    with pytest.raises(em.InputError, match=r"are not those of lemma-4|no claim"):
        em.replay(forged)


def test_a_witness_is_held_to_the_entry_that_it_is_filed_under():
    mine = em.Catalogue("m", "", [em.Claim(id="c", assume="n == 1", conclude="norm1(W) < 1")])
    witness = em.check("c", [[2]], catalogue=mine, assume="m == 1").witness().to_json()

    assert not em.replay(witness, catalogue=mine).to_json()["own_formulas"]
    assert em.replay(witness).to_json()["own_formulas"]
    assert repr(em.replay(witness)).startswith("norm1(W) < 1 if n == 1 and m == 1 (labelled 'm:c'): violated")
    with pytest.raises(em.InputError, match="are not those of m:c"):
        em.replay(witness | {"assume": []}, catalogue=mine)
    for record in (
        {"claims": [{"id": "lemma-4", "witnesses": [witness]}]},
        {"claim": "lemma-4", "witness": witness},
    ):
        with pytest.raises(em.InputError, match="about another claim"):
            em.replay(record)


@pytest.mark.parametrize(
    ("model", "sampler", "gap"),
    [
        # Glauber dynamics on N independent units has the gap 1/N.
        ([[0]], "glauber", "1/2"),
        ([[0] * 4] * 3, "glauber", "1/7"),
        ([[0, 0]], "lazy(glauber)", "1/6"),
        ([[0]], "random-block", "1/2"),
        # One edge contracts by 2/3 − 1/2 each way.
        ([["log(2)"]], "alternating", "35/36"),
        ([["log(2)"]], "scan", "35/36"),
        ([["log(2)"]], "visible", "35/36"),
        # The eigenvalues are (1 + ω)/2, for the cube roots ω of 1.
        (em.MarkovChain([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]]), None, "1/2"),
    ],
)
def test_a_rational_chain_gives_exact_ties(model, sampler, gap):
    assert em.check(f"1/gap <= 1/({gap})", model, sampler=sampler).outcome == "holds"
    assert em.check(f"gap < {gap}", model, sampler=sampler).outcome == "violated"


def test_a_norm_of_a_parameter_needs_no_model():
    claim = em.Claim(id="norm", conclude=(norm1(Parameter("A", "A", kind="matrix")) <= 4,))

    assert em.check(claim, parameters={"A": [[1, 2], [3, 4]]}).lhs == 6
