"""Formulas, numbers and prose come out as they should, in each language."""

import re
import shutil
import subprocess
from fractions import Fraction
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from exactmix.claims.formulas import latex
from exactmix.claims.lookup import resolve
from exactmix.claims.verdict import declaration_json
from exactmix.papers.tosh2016.catalogue import CATALOGUE
from exactmix.report import formatting
from exactmix.report.rendering import mathml, prose

CHILDREN = {"mfrac": 2, "msub": 2, "msup": 2, "msubsup": 3, "mover": 2, "munder": 2, "munderover": 3}
PROSE = st.text(st.sampled_from("ab1 *_`[]()<>|\\&#$!~\n"), min_size=1).filter(str.strip)


def test_every_formula_of_the_catalogue_is_valid_mathml():
    for claim in CATALOGUE.values():
        declared = declaration_json(claim)
        parts = ("assume", "conclude", "where", "parameters", "quantities")
        formulas = [each["latex"] for part in parts for each in declared[part]]
        for formula in formulas + ([] if claim.beats is None else [latex(claim.beats)]):
            tree = ElementTree.fromstring(str(mathml(formula)).replace("<wbr>", ""))
            assert not re.search(r"[\\^_]|#[0-9]", "".join(tree.itertext())), formula
            assert all(len(each) == CHILDREN.get(each.tag, len(each)) for each in tree.iter()), formula


@pytest.mark.parametrize("formula", [r"\nosuchcommand{x}", r"\text{a <b> &}"])
def test_what_the_converter_lets_through_is_refused(formula):
    with pytest.raises(ValueError, match="the formula"):
        mathml(formula)


@pytest.mark.parametrize(
    ("formula", "shown"),
    [
        ("log(n / m / eps)", r"\log(n/(m \, \epsilon))"),
        ("exp((n + 1) / m)", r"\exp((n + 1)/m)"),
        ("n / (m / eps)", r"\frac{n}{\frac{m}{\epsilon}}"),
        ("sum(W * W) * n", r"\left(\sum {W}^{2}\right) \, n"),
        ("sum(W) ** 2", r"{\left(\sum W\right)}^{2}"),
    ],
)
def test_compact_notation_keeps_its_meaning(formula, shown):
    assert latex(resolve(f"{formula} > 0").conclude[0].lhs) == shown


def test_a_formula_can_wrap_only_outside_brackets():
    assert mathml(r"a + f(b + c) \le -d").count("<wbr>") == 2


def test_prose_gets_subscripts_and_no_other_markup():
    assert prose("π_min < <b> best_c1") == "π<sub>min</sub> &lt; &lt;b&gt; best_c1"
    assert prose("3M^(k < 1) ^(a)") == "3M<sup>k &lt; 1</sup> ^(a)"


def test_a_line_can_break_between_long_arguments_only():
    assert mathml(r"\max(\mathrm{the-first-long-argument}, y)").count("<wbr>") == 1
    assert "<wbr>" not in mathml("d(x, y)")


def test_all_prose_of_the_catalogue_has_a_latex_form():
    for claim in CATALOGUE.values():
        assert formatting.tex(claim.title + claim.statement + claim.note).isascii()
    assert formatting.tex("c₁₂ ≤ ⅛ & 5% ε") == r"c${}_{1 2}$ $\le$ $\frac{1}{8}$ \& 5\% $\epsilon$"


def test_the_errata_fragment_is_balanced_and_has_every_fault(record, report):
    source = (report / "errata.tex").read_text(encoding="ascii")
    plain = re.sub(r"\\.", "", source)
    assert plain.count("{") == plain.count("}")
    assert plain.count("$") % 2 == 0
    assert source.count(r"\tabularnewline") == sum(
        claim["verdict"] == "refuted" for claim in record["claims"]
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on PATH")
def test_the_errata_fragment_compiles(report, tmp_path):
    shutil.copy(report / "errata.tex", tmp_path)
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb,longtable}"
    (tmp_path / "main.tex").write_text(preamble + r"\begin{document}\input{errata}\end{document}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "main"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout[-800:]


@given(PROSE)
def test_text_stays_text_in_a_markdown_table(text):
    in_code = formatting.markdown_code(text.replace(chr(92), "b"), in_table=True)
    row = f"| {formatting.markdown(text)} | {in_code} |"
    tokens = MarkdownIt("commonmark").enable("table").parse(f"{row}\n|---|---|")
    prose, code = (token.children for token in tokens if token.type == "inline")
    flat = " ".join(text.split())
    assert [(each.type, each.content) for each in prose] == [("text", flat)]
    assert [(each.type, each.content) for each in code] == [("code_inline", flat.replace("\\", "b"))]


@given(st.fractions(-1000, 1000), st.integers(1, 60))
def test_printed_ends_enclose_and_keep_the_two_sides_apart(value, places):
    gap = Fraction(1, 10**places)
    left, right = ({"lo": str(lo), "hi": str(lo + gap / 7)} for lo in (value, value + gap))
    (lo, hi), (above, _) = (
        map(Fraction, formatting.ends(*pair).strip("[]").split(", "))
        for pair in ((left, right), (right, left))
    )
    assert lo <= value < value + gap / 7 <= hi < above <= value + gap
