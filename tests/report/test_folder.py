"""What `write_report` puts into a folder, and what it leaves alone."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from markdown_it import MarkdownIt
from processes import python

import exactmix as em
from exactmix.report.folder import check_directory, write_report


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def only(record, *ids):
    return record | {"claims": [each for each in record["claims"] if {each["id"], each["of"]} & set(ids)]}


def test_the_json_is_the_record(record, report):
    assert json.loads((report / "report.json").read_text(encoding="utf-8")) == json.loads(json.dumps(record))


def test_all_seven_figures_are_written(report):
    assert len(list((report / "figures").glob("*.svg"))) == 7


def test_each_witness_has_a_command_that_confirms_it(record, report):
    commands = re.findall(r'exactmix replay <a href="(.*?)"', (report / "index.html").read_text("utf-8"))
    assert len(set(commands)) == sum(len(claim["witnesses"]) for claim in record["claims"]) > 0
    assert all(em.replay(report / name).confirmed for name in commands)


def test_the_markdown_has_whole_tables_and_links_that_resolve(record, report):
    source = (report / "README.md").read_text(encoding="utf-8")
    html = MarkdownIt("commonmark").enable("table").render(source)
    assert html.count("<tr>") == len(re.findall(r"^\| ", source, re.MULTILINE))
    anchors = re.findall(r'<a id="(.*?)">', html)
    for target in re.findall(r'(?:href|src)="(?!https:)(.*?)"', html):
        assert target[1:] in anchors if target.startswith("#") else (report / target).is_file()
    assert sorted(anchors) == sorted(claim["id"] for claim in record["claims"] if not claim["of"])
    assert html.count('href="witnesses/') == sum(len(claim["witnesses"]) for claim in record["claims"])


def test_another_process_writes_the_same_bytes(record, tmp_path):
    write_report(only(record, "lemma-1a", "lemma-2", "corollary-13a"), tmp_path / "a")
    (tmp_path / "matplotlibrc").write_text("font.size: 30\nlines.linewidth: 9\n")
    code = "import json, exactmix.report.folder as r; "
    code += "r.write_report(json.load(open('a/report.json', 'rb')), 'b')"
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "1"}, check=True
    )
    assert "figures/uses.svg" in contents(tmp_path / "a")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_smaller_report_replaces_ours_and_keeps_the_users_files(record, tmp_path):
    write_report(only(record, "theorem-15"), tmp_path)
    assert {name for name in contents(tmp_path) if name.startswith("figures")} == {
        "figures/threshold.svg",
        "figures/theorem-15.svg",
    }
    theirs = {
        "notes.txt": b"mine",
        "figures/gaussian.svg": b"<svg/>",
        "witnesses/copy.json": (tmp_path / "witnesses/theorem-15.json").read_bytes(),
    }
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    write_report(only(record, "lemma-21"), tmp_path)
    after = contents(tmp_path)
    assert after.keys() == {*theirs, "report.json", "README.md", "index.html", "errata.tex"}
    assert all(after[name] == content for name, content in theirs.items())
    assert b"exactmix verify lemma-21 --out reports --effort quick --seed 0" in after["README.md"]


@pytest.mark.parametrize("name", ["README.md", "index.html", "report.json", "witnesses/lemma-2.json"])
def test_a_users_file_is_never_overwritten(record, tmp_path, name):
    (tmp_path / "witnesses").mkdir()
    (tmp_path / name).write_text("{}")
    with pytest.raises(em.InputError, match="would be overwritten"):
        write_report(only(record, "lemma-2"), tmp_path)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_file_in_the_folders_place_is_refused_before_the_run(tmp_path):
    (tmp_path / "taken").write_text("")
    with pytest.raises(em.InputError, match="taken is not a folder"):
        check_directory(tmp_path / "taken" / "inner")


def test_an_entry_without_its_statement_stands_alone(record, tmp_path):
    for name in ("corollary-5/repaired", "lemma-20b/step-5", "theorem-18/no-biases"):
        write_report(only(record, name), tmp_path)
        assert f'<article class="card" id="{name.replace("/", "--")}">' in (
            tmp_path / "index.html"
        ).read_text("utf-8")


def wait_until(condition):
    deadline = time.monotonic() + 150
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_two_runs_into_one_folder_leave_one_whole_report(record, tmp_path):
    records = [only(record, "lemma-2"), only(record, "lemma-20b/step-5"), only(record, "lemma-21")]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write_report, records, [tmp_path / "shared"] * 3))
    write_report(json.loads((tmp_path / "shared" / "report.json").read_bytes()), tmp_path / "alone")
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")


@pytest.mark.skipif(os.name != "posix", reason="kills a process group")
def test_a_run_that_is_killed_as_it_writes_leaves_one_whole_report(record, tmp_path):
    folder, new = tmp_path / "killed", only(record, "lemma-2")
    write_report(only(record, "lemma-20b/step-5"), folder)
    write_report(new, tmp_path / "whole")
    code = "import json, sys, exactmix.report.folder as r; "
    code += "r.write_report(json.load(sys.stdin.buffer), 'killed')"
    before = folder.stat().st_mtime_ns
    with (
        (tmp_path / "whole" / "report.json").open("rb") as given,
        python("-c", code, cwd=tmp_path, stdin=given) as process,
    ):
        wait_until(lambda: folder.stat().st_mtime_ns != before)
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not (folder / ".exactmix.lock").exists())
    assert contents(folder) == contents(tmp_path / "whole")


def test_the_next_run_clears_what_a_power_cut_left(record, tmp_path):
    (tmp_path / "witnesses").mkdir()
    for name in (".exactmix.lock", ".exactmix-00.report", "witnesses/.exactmix-01.report"):
        (tmp_path / name).write_text("")
    write_report(only(record, "lemma-21"), tmp_path)
    assert contents(tmp_path).keys() == {"report.json", "README.md", "index.html", "errata.tex"}
