import os
import shutil

import pytest

from exactmix.report.folder import write_report
from exactmix.verification import verify

# Between them: every verdict but undecided, every kind of entry and of fault, and all seven figures.
SAMPLE = (
    "corollary-5",
    "lemma-2",
    "lemma-12c",
    "lemma-20b",
    "lemma-21",
    "theorem-15",
    "theorem-18",
    "lemma-1a",
)
FLAGS = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="session")
def record():
    return verify([*SAMPLE, "corollary-13a"], effort="quick")


@pytest.fixture(scope="session")
def report(record, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(record, folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("there is no Chromium on PATH, and CHROMIUM names none")
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=path, args=[f"--disable-{flag}" for flag in FLAGS])
        yield chromium
        chromium.close()
