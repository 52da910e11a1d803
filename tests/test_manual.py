"""The examples of the manual run as printed, and its links lead somewhere.

| Fence | What is done with it |
|---|---|
| `console` | Each command is run, and its output and exit code are compared |
| `python` | Run, and so are the tests that it defines |
| `pycon` | Run by doctest. A page's Python shares its names, in order |
| `toml` | A catalogue is saved under its name, for the commands after it |
| `json` | A model is loaded |
| `sh`, `text` | Too long to run, or it needs a cluster or Coq. Its options must exist |
"""

import doctest
import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import exactmix as em
from exactmix.cli.app import run

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "exactmix"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def loosened(expected):
    """How many digits floats prove depends on the machine's BLAS. The first eight do not."""
    return re.sub(r"(\d\.0*\d{8})\d*…", r"\1...", expected)


def run_commands(session, capsys):
    for entry in re.split(r"^\$ ", session, flags=re.M)[1:]:
        command, _, expected = entry.partition("\n")
        code = run(shlex.split(command)[1:])
        printed = capsys.readouterr()
        assert code == (": violated" in expected and "replay" not in command), (command, printed.err)
        assert doctest.OutputChecker().check_output(loosened(expected), printed.out, FLAGS), printed.out


def run_doctest(session, names):
    test = doctest.DocTestParser().get_doctest(loosened(session), names, "example", None, 0)
    report = []
    failed, attempted = doctest.DocTestRunner(optionflags=FLAGS).run(
        test, out=report.append, clear_globs=False
    )
    assert attempted and not failed, "".join(report)
    names.update(test.globs)


def run_script(script, names):
    exec(script, names)
    for test in [names.pop(name) for name in list(names) if name.startswith("test_")]:
        marks = getattr(test, "pytestmark", None)
        for arguments in [(case,) for case in marks[0].args[1]] if marks else [()]:
            test(*arguments)


def require_options(lines, capsys):
    for command, rest in re.findall(r"\bexactmix ([a-z]+)((?:.|\n {4,})*)", lines):
        assert run([command, "--help"]) == 0
        options = r"--[a-z-]+"
        assert set(re.findall(options, rest)) <= set(re.findall(options, capsys.readouterr().out)), command


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run_as_printed(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, text in blocks(page):
        match language:
            case "console":
                run_commands(text, capsys)
            case "pycon":
                run_doctest(text, names)
            case "python":
                run_script(text, names)
            case "toml" if "claim" in (table := tomllib.loads(text)):
                Path(f"{table['name']}.toml").write_text(text, encoding="utf-8")
            case "json" if "type" in (record := json.loads(text)):
                assert em.load(text).type == record["type"]
            case "sh" | "text":
                require_options(text, capsys)
            case _:
                assert language in ("toml", "json", "coq"), f"nothing checks a block marked {language!r}"
        capsys.readouterr()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_paths_that_a_page_names_exist(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    named = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", prose)
    assert [path for path in named if not (ROOT / path).exists() and not any(SOURCE.rglob(path))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_each_page_is_listed(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#([^)\s]+)", prose):
        linked = (page.parent / (target or page.name)).read_text(encoding="utf-8")
        headings = re.findall(r"^#+ (.*)", linked, re.M)
        slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert anchor in slugs or f'<a id="{anchor}">' in linked, target
    assert page == PAGES[0] or f"({page.relative_to(ROOT).as_posix()})" in PAGES[0].read_text(
        encoding="utf-8"
    )
