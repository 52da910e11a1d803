"""Excel workbooks."""

import io
import os
import random
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactmix as em
from exactmix.files.loading import read
from exactmix.files.options import Options
from exactmix.files.tables.data import read_data

WEIGHTS = {"layout": "visible-by-hidden"}
P = [[0.75, 0.25], [0.125, 0.875]]


def workbook(*sheets):
    """The least that Excel takes for a workbook. A sheet is a dict from addresses to values."""

    def xml(cells):
        kinds = {
            str: '<c r="{}" t="inlineStr"><is><t>{}</t></is></c>',
            bytes: '<c r="{}" t="e"><v>#DIV/0!</v></c>',
        }
        rows = (
            kinds.get(type(value), '<c r="{}"><v>{}</v></c>').format(at, value) for at, value in cells.items()
        )
        return f"<worksheet><sheetData><row>{''.join(rows)}</row></sheetData></worksheet>"

    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    numbers, stream = range(len(sheets)), io.BytesIO()
    listed = "".join(f'<sheet name="S{k}" sheetId="{k + 1}" r:id="r{k}"/>' for k in numbers)
    link = f'<Relationship Id="r{{0}}" Type="{schema}/{{1}}" Target="{{2}}"/>'.format
    links = "".join(link(k, "worksheet", f"worksheets/s{k}.xml") for k in numbers)
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(
            "_rels/.rels", f"<Relationships>{link(0, 'officeDocument', 'xl/workbook.xml')}</Relationships>"
        )
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{schema}"><sheets>{listed}</sheets></workbook>'
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for k, cells in enumerate(sheets):
            archive.writestr(f"xl/worksheets/s{k}.xml", xml(cells))
    return stream.getvalue()


def test_a_workbook_is_its_table(saved, refusal):
    table = {
        "A1": "Moves",
        "C3": "a",
        "D3": "b",
        "B4": "a",
        "C4": 0.75,
        "D4": "1/4",
        "B5": "b",
        "C5": 0.125,
        "D5": 0.875,
    }
    assert em.load(saved("p.xlsx", workbook({"A1": "Notes"}, table))) == em.MarkovChain(P, ["a", "b"])
    two = saved("two.xlsx", workbook(table, {"A1": 1}))
    assert "--keys P=NAME" in refusal(two) and em.load(two, keys={"P": "S1"}).size == 1
    assert "D5 holds an error" in refusal(saved("p.xlsx", workbook(table | {"D5": b""})))
    assert "too many cells" in refusal(saved("p.xlsx", workbook({"A1": 1, "XFD1048576": 1})))
    assert read_data(saved("d.xlsx", workbook({"A1": 1, "B1": 0}))).tolist() == [[1, 0]]


def rewritten(content, old, new, **parts):
    """A workbook with `new` for `old` in its parts, and with further parts."""
    source, stream = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).decode().replace(old, new))
        for name, xml in parts.items():
            archive.writestr(f"xl/{name}.xml", xml)
    return stream.getvalue()


def test_a_panic_in_rust_is_a_quiet_refusal(saved, refusal, capfd):
    dates = '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>'
    content = rewritten(workbook({"A1": -1e20}), '<c r="A1"', '<c r="A1" s="1"', styles=dates)
    assert "has a value that cannot be read" in refusal(saved("p.xlsx", content))
    os.write(2, b"still open")
    assert capfd.readouterr().err == "still open"


@pytest.mark.filterwarnings("error")
def test_a_formula_counts_only_with_its_result(saved, refusal):
    content = workbook({"A1": 0.5, "B1": 7})
    computed = rewritten(content, "<v>7</v>", "<f>3+4</f><v>7</v>")
    assert em.load(saved("w.xlsx", computed), **WEIGHTS).W.tolist() == [[0.5, 7]]
    for result in ("", "<v/>", "<v></v>"):
        path = saved("w.xlsx", rewritten(content, "<v>7</v>", "<f>3+4</f>" + result))
        assert "B1 holds a formula without its result" in refusal(path, **WEIGHTS)


def test_a_workbook_that_is_damaged_inside_is_read_or_refused(saved):
    whole = zipfile.ZipFile(io.BytesIO(workbook({"A1": 0.75, "B1": "1/4", "A2": 0.125, "B2": 0.875})))
    rng, refused = random.Random(0), 0
    for _ in range(200):
        parts = {name: bytearray(whole.read(name)) for name in whole.namelist()}
        part = rng.choice([*parts.values(), *[parts["xl/worksheets/s0.xml"]] * 4])
        start = rng.randrange(len(part))
        part[start : start + rng.choice([0, 1, 9])] = rng.choice(b'0 9 Z < > " / \xff 99999999999'.split())
        with zipfile.ZipFile(path := saved("p.xlsx", ""), "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, content)
        try:
            read(path, Options())
        except (em.InputError, em.LimitError) as error:
            assert "p.xlsx" in str(error)
            refused += 1
    assert refused > 50


@settings(max_examples=20)
@given(st.lists(st.floats(-1e9, 1e9), min_size=4, max_size=4))
def test_a_workbook_gives_back_its_floats(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "w.xlsx"
    path.write_bytes(
        workbook({"A1": "h1", "B1": "h2"} | dict(zip(("A2", "B2", "A3", "B3"), values, strict=True)))
    )
    assert em.load(path, **WEIGHTS) == em.RBM([values[:2], values[2:]])
