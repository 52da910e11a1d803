"""From a file to the answer, by the command line: faults seen in other tools."""

import io
import json
import math
from fractions import Fraction

import pytest

from exactmix.cli.app import run


@pytest.fixture
def analyze(capsys):
    def answer(source, *options, code=0):
        assert run(["analyze", str(source), "--json", *options]) == code
        printed = capsys.readouterr()
        return json.loads(printed.out) | {"stderr": printed.err}

    return answer


@pytest.fixture(params=["csv", "json", "mtx"])
def chain_file(request, saved):
    """Rows such as "0 1; 1 0", in each text format."""

    def save(text):
        rows = [row.split() for row in text.split(";")]
        if request.param == "csv":
            return saved("p.csv", "\n".join(map(",".join, rows)))
        if request.param == "json":
            return saved("p.json", json.dumps({"type": "chain", "P": rows}))
        entries = "\n".join(entry for column in zip(*rows, strict=True) for entry in column)
        return saved("p.mtx", f"%%MatrixMarket matrix array real general\n{len(rows)} {len(rows)}\n{entries}")

    return save


def point(enclosure):
    assert enclosure["lo"] == enclosure["hi"]
    return Fraction(enclosure["lo"])


def assert_encloses(enclosure, digits, scale=1):
    """`digits` is the truth over `scale`, rounded at its last place."""
    half = Fraction(1, 2 * 10 ** len(digits.partition(".")[2]))
    lo, hi = (Fraction(enclosure[end]) / Fraction(scale) for end in ("lo", "hi"))
    assert lo - half <= Fraction(digits) <= hi + half
    assert hi - lo <= abs(lo) / 10**9


def tau(record):
    assert record["mixing_time"]["lo"] == record["mixing_time"]["hi"]
    return record["mixing_time"]["lo"]


def test_rare_moves_between_two_parts(analyze, chain_file):
    path = chain_file("1-1e-18 1e-18 0 0; .3 .6 .1 0; 0 .1 .2 .7; 0 0 3e-18 0.999999999999999997")
    law = analyze(path, "--only", "stationary")["stationary"]
    assert point(law[0]) == Fraction(450000000000000000, 800000000000000003)


def test_two_closed_classes(analyze, chain_file):
    path = chain_file("0 1/4 1/2 1/4; 0 0 1 0; 0 1 0 0; 0 0 0 1")
    record = analyze(path)
    assert record["structure"] == {"closed_classes": [[1, 2], [3]], "periods": [2, 1], "transient": [0]}
    assert "{1, 2} and {3}" in record["skipped"]["mixing_time"]
    laws = [[point(mass) for mass in law] for law in record["stationary_laws"]]
    assert laws == [[0, 0.5, 0.5, 0], [0, 0, 0, 1]]


def test_never_mixing_is_not_slow_mixing(analyze, chain_file):
    assert "period 2" in analyze(chain_file("0 1; 1 0"))["skipped"]["mixing_time"]
    assert tau(analyze(chain_file(".998 .002; .001 .999"))) == 327


def test_a_transient_state(analyze, chain_file):
    record = analyze(chain_file("1/2 1/2; 0 1"), "--at", "2")
    assert (tau(record), point(record["distance"][0])) == (3, Fraction(1, 4))


def test_rounded_rows(analyze, chain_file):
    record = analyze(chain_file(";".join(["0.33333 0.33333 0.33333"] * 3)))
    assert [point(mass) for mass in record["stationary"]] == [Fraction(1, 3)] * 3
    assert "rescaled 3 of 3 rows" in record["stderr"]


@pytest.mark.parametrize(
    ("row", "is_rounded"),
    [
        ("0.33 0.33 0.33", True),
        ("0.1667 0.1667 0.6667", True),
        ("0.9 0.09999 1.234e-05", True),
        ("0.330 0.330 0.330", False),
        ("0.5 0.49 0", False),
        ("0.5 0.4 0.0", False),
        ("0.5 0.2 0.2", False),
        ("0.5 0.25 0.2498", False),
        ("1/3 1/3 33333/100000", False),
    ],
)
def test_only_the_digits_given_excuse_a_shortfall(analyze, chain_file, row, is_rounded):
    record = analyze(chain_file(f"{row}; 1 0 0; 1 0 0"), "--only", "stationary", code=0 if is_rounded else 2)
    assert ("rescaled" if is_rounded else "--normalize") in record["stderr"]


def test_a_row_that_is_really_short(analyze, chain_file):
    path = chain_file("0.5 0.5; 0.5 0.3")
    assert all(part in analyze(path, code=2)["error"] for part in (path.name, "row 2", "0.8", "--normalize"))
    assert point(analyze(path, "--normalize")["stationary"][0]) == Fraction(5, 9)


def test_a_transposed_matrix(analyze, chain_file):
    path = chain_file("0.9 0.5; 0.1 0.5")
    assert "--transpose" in analyze(path, code=2)["error"]
    assert point(analyze(path, "--transpose")["stationary"][0]) == Fraction(5, 6)


def test_conductance_is_over_the_lighter_side(analyze, chain_file):
    assert point(analyze(chain_file(".95 .05 0; 1/4 1/2 1/4; 0 .1 .9"))["conductance"]) == Fraction(1, 14)


def test_no_overflow(analyze, monkeypatch):
    model = b'{"type": "rbm", "W": [[400, 0], [400, -1]], "a": [0, 1], "b": [-5, 0]}'
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(model)))
    assert_encloses(analyze("-", "--only", "log-partition")["log_partition"], "796.313261687518")


def test_options_and_data_reach_the_reader(analyze, saved):
    path = saved("m.json", '{"J": [[0.5]], "f": [0.25], "notes": [1]}')
    options = [
        "--keys",
        "W=J,a=f",
        "--ignore",
        "notes",
        "--units",
        "pm1",
        "--data",
        str(saved("d.csv", "-1\n")),
    ]
    record = analyze(path, *options)
    assert_encloses(record["log_partition"], f"{math.log(4 * math.cosh(0.25) * math.cosh(0.5)):.12f}")
    assert_encloses(record["log_likelihood"], f"{-0.25 - math.log(2 * math.cosh(0.25)):.12f}")


def test_a_pattern_in_brackets_is_not_taken_for_json(analyze, saved):
    path = saved("m.json", '{"W": [[0]], "x1": [1], "y1": [2]}')
    record = analyze(path, "--keys", "W=W", "--ignore", "[xy]1")
    assert_encloses(record["log_partition"], f"{math.log(4):.12f}")
