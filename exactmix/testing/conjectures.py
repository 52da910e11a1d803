"""Assertions about claims. An undecided or untested claim fails them, as a violated one does."""

import inspect
import json
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from exactmix.claims.catalogue import CatalogueSource, catalogue_of, find
from exactmix.claims.claim import Claim
from exactmix.claims.lookup import check
from exactmix.claims.outcome import Outcome
from exactmix.claims.verdict import NOTHING_COULD_FAIL, Effort, share_of
from exactmix.errors import InputError, quoted, suggestion
from exactmix.ranges.proving import prove
from exactmix.ranges.regions import RangeProof
from exactmix.search.hunt import HuntResult, hunt
from exactmix.verification import examine


def assert_no_counterexample(claim: str | Claim, **options: Any) -> HuntResult | RangeProof:
    """Fail unless a hunt for `claim` meets its hypotheses and finds no violation. `options` go to `hunt`.

    A claim with a family goes to `prove` instead, and must be proved.

    >>> em.testing.assert_no_counterexample("gap <= 1", size="1x1", budget=50).tried
    50
    """
    __tracebackhide__ = True
    search = prove if _has_a_family(claim, options.get("catalogue")) else hunt
    _require_options(search, options)
    result: HuntResult | RangeProof = search(claim, **options)
    if result.stopped == "interrupted":
        raise KeyboardInterrupt
    if result.outcome not in ("holds", "proved"):
        raise AssertionError(f"{result!r}{_how_to_replay(result.witness)}")
    return result


def assert_holds(claim: str | Claim, model: object = None, **options: Any) -> Outcome:
    """Fail unless `claim` is certified to hold on `model`. `options` go to `check`.

    >>> em.testing.assert_holds("gap <= 1", [[1]]).outcome
    'holds'
    """
    __tracebackhide__ = True
    _require_options(check, options)
    outcome = check(claim, model, **options)
    if outcome.outcome != "holds":
        raise AssertionError(f"{outcome!r}{_how_to_replay(outcome)}")
    return outcome


def claim_tests(catalogue: CatalogueSource, *, effort: Effort = "full", seed: int = 0) -> Callable[..., None]:
    """A pytest test with a case for each entry, which fails unless its verdict is the expected one.

    Args:
        catalogue: A `Catalogue`, a TOML file or an installed catalogue's name.
        effort, seed: As for `verify`.

    In a file of tests, give it a name that pytest collects:

    >>> test_claim = em.testing.claim_tests(em.Catalogue("mine", "", [em.Claim(id="a", conclude="gap <= 1")]))
    """
    import pytest

    source = catalogue_of(catalogue)
    share_of(effort)
    if not source:  # pytest would skip a test that has no cases.
        raise InputError(f"the catalogue {source.name} has no claims")

    @pytest.mark.parametrize("claim", source.values(), ids=list(source))
    def test_claim(claim: Claim) -> None:
        judgement, _ = examine(claim, effort=effort, seed=seed)
        if judgement.surprises:
            evidence = (*judgement.witnesses, judgement.first_undecided, judgement.tightest)
            first = next((each for each in evidence if each is not None), None)
            shown = "" if first is None else f"\n\n{first!r}{_how_to_replay(first)}"
            said = "".join(f". {each['answer']}" for each in judgement.over if judgement.witnesses)
            pytest.fail(f"{claim.id}: {'; '.join(judgement.surprises)}{said}{shown}", pytrace=False)
        if judgement.could_not_fail:
            warnings.warn(f"{claim.id}: {NOTHING_COULD_FAIL}", stacklevel=1)

    return test_claim


def _has_a_family(claim: object, catalogue: CatalogueSource) -> bool:
    if isinstance(claim, str):
        with suppress(InputError):  # A formula is no id.
            claim = find(claim, catalogue)
    return isinstance(claim, Claim) and claim.family is not None


def _require_options(function: Callable[..., object], options: Mapping[str, object]) -> None:
    """Refuse an option that `function` does not take, and suggest the nearest that it does."""
    known = inspect.signature(function).parameters
    for name in options.keys() - known.keys():
        raise InputError(f"{function.__name__} has no option {quoted(name)}{suggestion(name, known)}")


def _how_to_replay(outcome: Outcome | None) -> str:
    """Return a violation's witness as text for the failure message, or "" for any other outcome."""
    if outcome is None or outcome.outcome != "violated":
        return ""
    return f"\nSave this for `exactmix replay`:\n{json.dumps(outcome.witness().to_json())}"
