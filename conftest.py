"""pytest as the proof checker: its options, and the table of verdicts at the end of a run."""

import pytest


def pytest_addoption(parser):
    group = parser.getgroup("proof checker")
    group.addoption(
        "--as-printed",
        action="store_true",
        help="assert the paper's statements literally, so that the false ones fail and show their witnesses",
    )
    group.addoption(
        "--effort",
        choices=("quick", "full", "deep"),
        default="full",
        help="how many instances each claim meets",
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """`-k lemma-2` means Lemma 2, and not Lemmas 20 to 22 as well."""
    claims = {item: mark.args for item in items for mark in item.iter_markers("claim")}
    if any(config.option.keyword in ids for ids in claims.values()):
        others = [item for item, ids in claims.items() if config.option.keyword not in ids]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item not in others]


def pytest_configure(config):
    config.addinivalue_line("markers", "claim(id, of): the test judges this entry of the catalogue")


def pytest_terminal_summary(terminalreporter):
    # Each row is stored in its test's report, so the table is complete even with several processes.
    rows = sorted(
        row
        for outcome in ("passed", "failed")
        for report in terminalreporter.getreports(outcome)
        for name, row in getattr(report, "user_properties", ())
        if name == "verdict"
    )
    if rows:
        from exactmix.cli.catalogue import verdict_table

        terminalreporter.section("verdicts")
        for line in verdict_table([entry for _, entry in rows]):
            terminalreporter.write_line(line)
