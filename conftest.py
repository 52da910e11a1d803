"""pytest as the proof checker: its options, and the verdicts that it prints at the end of a run.

tests/papers/test_claims.py judges the claims. It attaches each verdict to its test's report, so that the
summary is complete even with several processes.
"""

import textwrap
from collections import Counter, defaultdict

import pytest

WIDTH = 110
# With more results than this in a run, only their verdicts are printed.
MOST_RESULTS_IN_FULL = 3


def pytest_addoption(parser):
    group = parser.getgroup("proof checker")
    group.addoption(
        "--as-printed",
        action="store_true",
        help="assert the paper's statements literally, so that the false ones fail and show their witnesses",
    )
    group.addoption(
        "--formal",
        action="store_true",
        help="have Coq check the formal proofs, so that a claim whose statement it accepts is proved",
    )
    group.addoption(
        "--effort",
        choices=("quick", "full", "deep"),
        default="full",
        help="how many instances each claim meets",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "claim(id, of): the test judges this entry of a catalogue")
    if config.getoption("formal"):
        from exactmix.errors import InputError
        from exactmix.proofs.coq import require_coq

        try:
            require_coq()
        except InputError as error:
            raise pytest.UsageError(f"--formal: {error}") from None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """`-k lemma-2` means Lemma 2, and not Lemmas 20 to 22 as well."""
    claims = {item: mark.args for item in items for mark in item.iter_markers("claim")}
    if any(config.option.keyword in ids for ids in claims.values()):
        others = [item for item, ids in claims.items() if config.option.keyword not in ids]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item not in others]


def pytest_report_teststatus(report):
    """With -v, show a claim's verdict in place of PASSED, which would look like a proof."""
    row = _row_of(report)
    return ("passed", ".", row["verdict"]) if row and report.passed else None


def pytest_terminal_summary(terminalreporter, exitstatus):
    reports = (each for kind in ("passed", "failed", "skipped") for each in terminalreporter.getreports(kind))
    rows = [row | {"failed": report.failed} for report in reports if (row := _row_of(report))]
    if not rows:
        return
    rows.sort(key=lambda row: row["place"])
    is_few = len({row["of"] or row["id"] for row in rows}) <= MOST_RESULTS_IN_FULL
    terminalreporter.section("verdicts")
    for line in (*(_in_full(rows) if is_few else _in_brief(rows)), *_closing(rows, exitstatus)):
        terminalreporter.write_line(line)


def _row_of(report):
    is_call = getattr(report, "when", None) == "call"
    return dict(report.user_properties).get("verdict") if is_call else None


def _in_full(rows):
    """Yield the evidence for each entry. The lines of a proof have only a verdict, unless they are false."""
    for row in rows:
        if row["kind"] == "step" and len(rows) > 1 and not (row["failed"] or row["refuted"]):
            continue
        yield from _wrapped("", row["heading"])
        for label, text in row["evidence"]:
            yield from _wrapped(f"  {label:<10} ", text)
        yield ""
    for result, lines in _grouped([row for row in rows if row["kind"] == "step"], "of").items():
        yield f"The lines of the printed proof of {result}:"
        yield from _by_verdict(lines, prefix=f"{result}/")
        yield ""


def _in_brief(rows):
    """Yield the verdicts of each paper's own statements with their limits, and count the other entries."""
    for catalogue, entries in _grouped(rows, "catalogue").items():
        yield f"{catalogue}, as printed:"
        yield from _by_verdict([row for row in entries if row["kind"] == "printed"], prefix=f"{catalogue}:")
        for kind, others in _grouped([row for row in entries if row["kind"] != "printed"], "kind").items():
            counts = Counter(row["verdict"] for row in others).most_common()
            yield from _wrapped(f"  Of kind {kind}: ", "; ".join(f"{n} {verdict}" for verdict, n in counts))
        for caveats, alike in _grouped([row for row in entries if row["caveats"]], "caveats").items():
            yield from _wrapped("  Note: ", f"{', '.join(row['id'] for row in alike)}: {caveats}.")
        yield ""
    yield "`pytest tests/papers -k ID` prints a result's statement, what was tried, and its witness or proof."


def _closing(rows, exitstatus):
    if unchecked := sum(row["awaits_coq"] for row in rows):
        yield f"No verdict above rests on Coq. Add --formal to have it check {unchecked} of these entries."
    yield from (f"Surprise: {row['id']}: {surprise}" for row in rows for surprise in row["surprises"])
    failed = [row for row in rows if row["failed"] and not row["surprises"]]
    for heading, ids in (
        ("False as printed", [row["id"] for row in failed if row["false_as_printed"]]),
        ("Failed for another reason", [row["id"] for row in failed if not row["false_as_printed"]]),
    ):
        yield from _wrapped(f"{heading}: ", ", ".join(ids))
    if exitstatus == pytest.ExitCode.OK:
        yield "Every verdict is the one that its catalogue expects."


def _by_verdict(rows, prefix):
    for verdict, alike in sorted(_grouped(rows, "verdict").items()):
        yield from _wrapped(f"  {verdict}: ", ", ".join(row["id"].removeprefix(prefix) for row in alike))


def _grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def _wrapped(label, text):
    indent = " " * min(len(label), 13)
    return textwrap.wrap(text, WIDTH, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False)
