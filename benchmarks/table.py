"""Results as a Markdown table."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from exactmix.files.writing import write_text

HEADER = ["| Row | Job | Answer | exactmix | Products | Others, and their time over ours |", "|---" * 6 + "|"]
_BLOCK = re.compile(r"(?<=<!-- benchmarks -->\n).*?(?=<!-- /benchmarks -->)", re.DOTALL)
# The others are not certified, and may be off by this much before they count as disagreeing.
_AGREEMENT = 1e-9


def disagreements(ours, theirs):
    """The answers of `theirs` that lie outside our enclosures."""
    found = []
    for name in ours.answer.keys() & theirs.answer.keys():
        (lo, hi), value = ours.answer[name], theirs.answer[name]
        if value is None or not lo - _AGREEMENT * abs(lo) <= value <= (hi or value) + _AGREEMENT * abs(lo):
            found.append(f"{name} = {value}")
    return found


def line(row, ours, others, product):
    """`product` is the time of the yardstick in this run."""
    answer = ours.failure or ", ".join(f"{name} {_value(value)}" for name, value in ours.answer.items())
    cells = [
        f"`{row.name}`",
        row.job,
        answer,
        "" if ours.failure else _cost(ours),
        "" if ours.failure else f"{float(f'{ours.seconds / product:.2g}'):g}",
        "<br>".join(_other(contender, result, ours) for contender, result in others.items()),
    ]
    return f"| {' | '.join(cells)} |"


def _other(contender, result, ours):
    if result.failure:
        return f"{contender.name}: {result.failure}"
    text = f"{contender.name}: {_cost(result)}"
    if not ours.failure:
        ratio = result.seconds / ours.seconds
        text += f", {ratio:,.0f}×" if ratio >= 10 else f", {ratio:.2g}×"
    if "cut" in result.answer:
        text += f", cut {result.answer['cut']:.6g}"
    return text + "".join(f", **disagrees: {answer}**" for answer in disagreements(ours, result))


def _cost(result):
    time = f"{1000 * result.seconds:.3g} ms" if result.seconds < 0.9995 else f"{result.seconds:.3g} s"
    return f"{time}, {result.memory / 1e6:,.0f} MB" if result.memory else time


def _value(value):
    if not isinstance(value, list):
        return f"= {value}"
    lo, hi = value
    if hi is None:
        return f"≥ {lo}"
    if isinstance(lo, int):
        return f"= {lo}" if lo == hi else f"in [{lo}, {hi}]"
    return f"≈ {lo:.9g}" if hi - lo <= 1e-9 * abs(lo) else f"≈ {lo:.6g} to {hi:.6g}"


def hardware():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return (
        f"Measured on {named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{gigabytes:.0f} GB, {platform.system()}; Python {platform.python_version()}, "
        f"NumPy {version('numpy')}, python-flint {version('python-flint')}."
    )


def _page(path):
    page = path.read_text(encoding="utf-8") if path.exists() else ""
    return page if _BLOCK.search(page) else page + "<!-- benchmarks -->\n<!-- /benchmarks -->\n"


def listed(path):
    """The line of each row that the page has."""
    block = _BLOCK.search(_page(path))[0]
    return {match[1]: match[0] for match in re.finditer(r"^\| `(.+?)` \|.*", block, re.MULTILINE)}


def write(path, lines, order):
    """Put the lines between the page's markers. Rows that were not run keep the lines they have."""
    page, merged = _page(path), listed(path) | lines
    block = "\n".join([hardware(), "", *HEADER, *(merged[name] for name in order if name in merged), ""])
    write_text(path, _BLOCK.sub(lambda _: block, page))
