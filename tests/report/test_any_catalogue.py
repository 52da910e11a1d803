"""A referee's catalogue gets the same kind of report, in its own words, and its text stays text."""

import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

import exactmix as em
from exactmix.claims.catalogue import Figure, Prose
from exactmix.claims.catalogue_file import Remark
from exactmix.papers.tosh2016.catalogue import CATALOGUE

MARKUP = r"1. <b>bold</b> [a](b) | $x$ \\input{y} 100%"
TOML = f"""
name = "mine"
citation = '{MARKUP}'

[[claim]]
id = "Weak.1"
statement = '{MARKUP}'
conclude = "norm1(W) < 1"
size = "1x1"
expect = "refuted"

[[claim]]
id = "weak-1"
statement = "A norm is at least an entry."
conclude = "norm1(W) >= normmax(W)"
size = "1x1"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("referee")
    (folder / "mine.toml").write_text(TOML, encoding="utf-8")
    em.verify(catalogue=folder / "mine.toml", out=folder, effort="quick")
    return folder


def text_of(html):
    parser, pieces = HTMLParser(), []
    parser.handle_data = pieces.append
    parser.feed(html)
    return "".join(pieces)


def test_it_says_nothing_of_the_built_in_paper(folder):
    for name in ("index.html", "README.md", "errata.tex"):
        page = (folder / name).read_text(encoding="utf-8")
        assert not re.search("Tosh|poster|Corollary|ICML|proofs.md", page), name
    assert "Of 2 statements checked, 1 stands as printed." in (folder / "index.html").read_text("utf-8")
    assert "“Weak.1” needs a change to its formula." in (folder / "README.md").read_text("utf-8")
    assert "mine.toml --out reports --effort quick --seed 0" in (folder / "README.md").read_text("utf-8")


def test_its_text_stays_text(folder):
    markdown = MarkdownIt("commonmark").enable("table").render((folder / "README.md").read_text("utf-8"))
    # In the citation, the verdicts and the errata, and on the page in the card too.
    assert text_of(markdown).count(MARKUP) == 3
    assert text_of((folder / "index.html").read_text("utf-8")).count(MARKUP) == 4
    assert r"\input{y}" not in (folder / "errata.tex").read_text("ascii")


def test_its_witness_has_a_portable_name_and_replays(folder):
    (witness,) = (folder / "witnesses").iterdir()
    assert witness.name == "mine--weak--1.json"
    assert em.replay(witness).confirmed


def test_a_catalogue_brings_its_own_prose_and_figures(tmp_path):
    one = em.Quantity("one", r"\nosuchcommand", lambda subject: 1, models=["rbm"])
    claim = replace(CATALOGUE["lemma-4"], id="lemma", uses=(), conclude=(one <= 2,))
    mine = em.Catalogue(
        "mine",
        claims=[claim],
        prose=Prose(title="My title", message=Remark("All is well.", needs=("lemma",))),
        figures=[Figure(name, name, lambda ax: "My caption.", (name,)) for name in ("lemma", "absent")],
    )
    em.verify(catalogue=mine, out=tmp_path, effort="quick")

    shown = text_of((tmp_path / "index.html").read_text("utf-8"))
    assert all(words in shown for words in ("My title", "All is well.", "My caption.", r"\nosuchcommand"))
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["lemma.svg"]
