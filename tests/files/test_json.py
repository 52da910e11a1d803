import io
import json
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exactmix.files.loading import load
from exactmix.files.models.native import dumps, from_json, to_json
from exactmix.files.source import parse_json
from exactmix.models.kinds import MODEL_TYPES
from exactmix.models.rbm import RBM

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.json"))


def test_there_is_an_example_of_each_type_and_each_round_trips():
    models = [load(path) for path in EXAMPLES]
    assert {model.type for model in models} == set(MODEL_TYPES)
    for model in models:
        assert from_json(parse_json(dumps(to_json(model)))) == model
        assert from_json(json.loads(json.dumps(to_json(model)))) == model


@given(st.lists(st.fractions(-(10**20), 10**20) | st.floats(-1e30, 1e30), min_size=1, max_size=4))
def test_any_parameter_round_trips(row):
    model = RBM([row], ["2*log(3) - sqrt(2)"], offset=row[0])
    assert load(dumps(to_json(model))) == model


def test_numbers_are_exact_decimals_however_long():
    model = load("[[0.1, 0.10000000000000000000000001, 1e-400, −2]]")
    assert list(model.W[0]) == [Fraction(1, 10), Fraction(10**25 + 1, 10**26), Fraction(1, 10**400), -2]


def test_standard_input(monkeypatch):
    text = '\ufeff{"Type": " RBM",\r\n"W": [[1]]}'
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-8"))))
    assert load("-") == RBM([[1]])


def test_a_bare_matrix_is_weights_inline_and_transitions_in_a_file(saved):
    text = "[[0.5, 0.5], [0, 1]]"
    assert load(text).type == "rbm"
    assert load(saved("p.json", text)).type == "chain"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type": "rbm", "W": [[1, 2], [3]]}', "W[1] has 1 entries"),
        ('{"type": "chain", "P": [[1, 0], [1]]}', "P[1] has 1 entries"),
        ('{"type": "rbm", "W": [[1, NaN]]}', "W[0][1]"),
        ('{"type": "rbm", "W": [[true]]}', "W[0][0]"),
        ('{"type": "rbm", "W": [[1]], "a": [1, 2]}', "a has 2 entries"),
        ('{"type": "rbm", "w": [[1]]}', "did you mean W"),
        ('{"type": "dbm", "weights": [[[1]]], "baises": []}', "did you mean biases"),
        ('{"type": "rmb", "W": [[1]]}', "did you mean rbm"),
        ('{"type": "rbm"}', 'needs the key "W"'),
        ('{"W": [[1]]}', '"type" is missing'),
        ('{"format": 4, "type": "rbm", "W": [[1]]}', "newer"),
        ('{"type": "rbm", "W": [[1]], "W": [[2]]}', "'W' is given twice"),
        ('{"type": "rbm",\n "W": [[1', "line 2, column 10: the JSON stops"),
        ('{"type": "rbm", "W": [[1/3]]}', 'in quotes as "1/3"'),
        ('{"type": "rbm", "W": [[1e999999999999]]}', "limit"),
        ('{"type": "rbm", "W": [["9**9**9**9"]]}', "W[0][0]"),
        pytest.param('{"type": "rbm", "W": [[' + "9" * 5000 + "]]}", "limit", id="long"),
        pytest.param("[" * 100_000, "nested deeper", id="deep"),
        ("", "empty"),
    ],
)
def test_a_malformed_model_is_refused_with_the_file_and_the_cause(saved, refusal, text, cause):
    message = refusal(saved("bad.json", text))
    assert "bad.json: " in message
    assert cause in message


def test_an_option_that_would_do_nothing_is_refused(refusal):
    assert '"type": "chain"' in refusal("[[1, 2], [3, 4]]", normalize=True)
    assert "--units does not apply" in refusal('{"type": "rbm", "W": [[1]]}', units="pm1")
