import json
import pickle
from fractions import Fraction

import numpy as np
import pytest

import exactmix as em
from exactmix.claims.outcome import Witness
from exactmix.testing import assert_holds, assert_no_counterexample

WEAK = em.RBM([[0.1]])


def test_an_outcome_shows_each_hypothesis_both_sides_and_the_slack():
    outcome = em.check("corollary-5", WEAK, eps=0.01)

    for shown in (repr(outcome), outcome._repr_html_()):
        assert all(part in shown for part in ("violated", "0.01 ", "norm1(W)", "0.76862178", "-1.23137821"))
    assert outcome.slack.hi < 0 and outcome.rhs.has_digits(9)
    assert pickle.loads(pickle.dumps(outcome)).to_json() == outcome.to_json()


def test_neither_an_outcome_nor_a_comparison_passes_for_true():
    outcome = em.check("tau <= 0", WEAK)

    for thing in (outcome, outcome.claim.conclude[0]):
        with pytest.raises(TypeError):
            bool(thing)


def test_the_names_of_states_stay_text_in_a_notebook():
    chain = em.MarkovChain([[0.5, 0.5], [0.5, 0.5]], states=["<script>", "b"])

    assert "<script>" not in em.check("tau < 5", chain)._repr_html_()


@pytest.mark.parametrize(
    ("claim", "model", "why"),
    [
        ("corollary-5", em.RBM([[2]]), "norm1(W)*norm1(W.T) < 4 is false"),
        ("corollary-5", em.RBM([[0]]), "logarithm"),
        ("corollary-6", WEAK, "dbm"),
        ("tau <= 9", em.MarkovChain([[0, 1], [1, 0]]), "period 2"),
        ("tau <= n", em.Ising([0, 0, 0], [(0, 1, 1), (1, 2, 1), (0, 2, 1)]), "not bipartite"),
        ("d(1/2) <= 1", WEAK, "whole number"),
        ("tau(2) <= 1", WEAK, "between 0 and 1"),
        ("W @ W >= 0", em.RBM([[1, 2]]), "cannot be multiplied"),
    ],
)
def test_out_of_scope_says_why(claim, model, why):
    outcome = em.check(claim, model)

    assert outcome.outcome == "out-of-scope"
    assert why in outcome.reason


def test_assumptions_and_parameters():
    def outcome(**options):
        return em.check("d(t) <= c**t", WEAK, **options).outcome

    assert outcome(parameters={"t": 1, "c": "1/50"}) == "holds"
    assert outcome(parameters={"t": 1, "c": 0.01}) == "violated"
    assert outcome(parameters={"t": 1, "c": 0.01}, assume=["a == 0", "c > normmax(W)"]) == "out-of-scope"
    assert em.check("theorem-3", WEAK, assume="c1 > 1").outcome == "out-of-scope"


def test_between_arrays_the_worst_entry_is_shown():
    outcome = em.check("W >= 0", em.RBM([[3, -1], [0, 2]]))

    assert (outcome.outcome, outcome.lhs.lo) == ("violated", -1)


def test_a_chain_or_a_matrix_may_stand_for_its_model():
    assert (
        em.check("corollary-5", em.GibbsChain(WEAK)).model == em.check("corollary-5", "[[0.1]]").model == WEAK
    )


@pytest.mark.parametrize(
    ("claim", "options", "message"),
    [
        ("corolary-5", {}, "did you mean corollary-5"),
        ("corollary-5", {"eps": 1}, "eps must be"),
        ("corollary-5", {"eps": 0.1, "parameters": {"eps": 0.2}}, "twice"),
        ("theorem-3", {"parameters": {"c3": 1}}, "no parameter 'c3'"),
        ("theorem-3", {"parameters": {"semimetric": "l2"}}, "one of hamming"),
        ("d(t) < 1", {}, "--set t=VALUE"),
        ("d(t) < 1", {"parameters": {"t": 1.5}}, "whole number"),
        ("tau < 1", {"parameters": {"x": 1}, "let": {"x": "2"}}, "already given x a meaning"),
        ("conductance < norm2(sigma)", {}, "no type of model"),
        ("corollary-5", {"assume": "sigma > 0"}, "no sigma"),
        ("theorem-18", {}, "not checkable"),
        ("tau < 1", {"assume": 5}, "assume must be a formula"),
        ("tau < 1", {"assume": ["n < 2", None]}, "assume must be a formula"),
        ("tau < 1", {"parameters": 5}, "parameters must be a dict"),
        ("tau < 1", {"parameters": "eps"}, "parameters must be a dict"),
        ("tau < 1", {"parameters": {1: 2}}, "must be text"),
        ("tau < 1", {"eps": 10**5000}, "eps is a very long number"),
        ("tau < 1", {"eps": [1]}, "must be a number"),
        ("tau < 1", {"sampler": 5}, "sampler must be"),
        ("tau < 1", {"catalogue": 5}, "a catalogue is"),
        ("theorem-3", {"parameters": {"semimetric": np.ones(2)}}, "one of hamming"),
        ("d_from(1, start) < 1", {"parameters": {"start": {0: 1}}}, "must be a number"),
        ("", {}, "the formula ends"),
        (None, {}, "an id, a formula or a Claim"),
        (5, {}, "an id, a formula or a Claim"),
    ],
)
def test_bad_input(claim, options, message):
    with pytest.raises(em.InputError, match=message):
        em.check(claim, WEAK, **options)


def test_none_is_no_assumption():
    assert assert_holds("tau <= 9", WEAK, assume=None, parameters=None).hypotheses == ()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: assert_holds("tau <= 9", WEAK, asume="n < 2"), "did you mean assume"),
        (lambda: assert_no_counterexample("tau <= 9", model=WEAK), "hunt has no option 'model'"),
        (lambda: em.check("tau <= 9", object()), "object"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(em.InputError, match=message):
        call()


def test_a_claim_about_models_needs_one():
    with pytest.raises(em.InputError, match="needs a model"):
        em.check("corollary-5")


def test_a_quantity_past_the_limits_is_refused_unless_the_outcome_does_not_need_it():
    large = em.RBM([[(i * 40 + j + 1) / 10**5 for j in range(40)] for i in range(40)])

    with pytest.raises(em.LimitError):
        em.check("corollary-5", large)
    assert em.check("corollary-5", large, assume="n < 5").outcome == "out-of-scope"


def test_a_witness_holds_all_that_is_needed_to_check_it_again():
    model = em.RBM([["2*log(3)", "1/3"]], b=[-1, 0.5])
    outcome = em.check("tau <= c", model, eps=0.01, parameters={"c": "log(2)"}, assume="n < m")

    record = json.loads(json.dumps(outcome.witness().to_json()))
    witness = Witness.from_json(record)
    again = em.check(witness.claim, witness.model, parameters=witness.parameters, assume=witness.assume)

    assert (record["parameters"], record["assume"]) == ({"eps": "1/100", "c": "log(2)"}, ["n < m"])
    assert again.to_json() == outcome.to_json()
    assert Fraction(record["lhs"]["lo"]) > Fraction(record["rhs"]["hi"])


@pytest.mark.parametrize(
    "record",
    [
        [],
        {},
        {"claim": 1},
        *(
            {"claim": "1 < 2", key: 4}
            for key in (
                "format",
                "let",
                "conclude",
                "catalogue",
                "sampler",
                "assume",
                "parameters",
                "model",
                "lhs",
            )
        ),
    ],
)
def test_a_malformed_witness_is_refused(record):
    with pytest.raises(em.InputError):
        Witness.from_json(record)


def test_a_bare_matrix_is_the_weights_of_an_rbm(caplog):
    assert em.check("corollary-5", [[0.1]], eps=0.01).model == WEAK
    assert em.sweep(np.array([[0.1]]), "tau", over="eps", values=[0.01]).columns["tau"][0] == 2
    assert em.sweep(lambda r: [[r]], "norm1(W)", over="r", values=[-3]).columns["norm1(W)"][0] == 3
    assert not caplog.text
    assert em.check("tau >= 0", [[0.5, 0.5], [0, 1]]).model.type == "rbm" and "MarkovChain" in caplog.text


@pytest.mark.parametrize(
    ("claim", "model", "given"),
    [
        ("d_from(1, start) <= 1", WEAK, {"start": "1,0"}),
        ("d_from(1, start) <= 1", WEAK, {"start": "2"}),
        ("corollary-13a", em.GaussianRBM([[0.5]]), {"x": [1, 2]}),
        ("lemma-4/step-2", WEAK, {"x": [0, 1], "y": [1, 1]}),
    ],
)
def test_a_given_state_that_does_not_fit_is_bad_input(claim, model, given):
    with pytest.raises(em.InputError, match=r"start|state"):
        em.check(claim, model, parameters=given)


def test_a_state_that_fits_a_model_out_of_scope_is_not_bad_input():
    model = em.GaussianRBM([[0.1], [0.1]])
    assert em.check("lemma-10/repaired", model, parameters={"x": [1, 2]}).outcome == "out-of-scope"
