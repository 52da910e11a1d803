import inspect
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from typing import NoReturn

import numpy as np
import pytest
from flint import arb, ctx

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, RATIONALS, Balls
from exactmix.certified.enclosure import Enclosure, narrowest, refine
from exactmix.certified.precision import escalate, isolated
from exactmix.errors import LimitError, UndecidedError
from exactmix.markov.pair_chain import PairChain
from exactmix.models.kinds import MODEL_TYPES

ARITHMETICS = [FLOATS, RATIONALS, Balls(128), Balls(256)]


def failing(errors):
    def compute(arithmetic):
        if arithmetic in errors:
            raise errors[arithmetic]
        return arithmetic

    return compute


def test_undecided_floats_and_refused_rationals_are_passed_over():
    assert escalate(failing({FLOATS: UndecidedError(), RATIONALS: LimitError()}), ARITHMETICS) == Balls(128)


def test_a_limit_ends_the_loop_with_what_was_found():
    assert escalate(failing({Balls(128): LimitError()}), ARITHMETICS, until=lambda _: False) is RATIONALS
    with pytest.raises(LimitError):
        escalate(failing({FLOATS: LimitError()}), ARITHMETICS)


def test_a_refusal_says_why_the_cheaper_arithmetic_failed():
    errors = {
        FLOATS: UndecidedError("underflow"),
        RATIONALS: LimitError("long"),
        Balls(128): LimitError("slow"),
    }
    with pytest.raises(LimitError, match=r"^slow\. A cheaper way failed: underflow$"):
        escalate(failing(errors), ARITHMETICS)


def test_two_enclosures_prove_together_what_neither_does_alone():
    found = {FLOATS: Enclosure(Fraction(0), Fraction(1)), RATIONALS: Enclosure(Fraction(1), Fraction(2))}
    assert narrowest(found.__getitem__, ARITHMETICS, 9) == 1


def test_threads_keep_their_digits_and_leave_the_precision_alone():
    def root(digits):
        return refine(lambda: sum(arb(k).sqrt() for k in range(3000)), digits).has_digits(digits)

    before = ctx.prec
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(root, [9, 200, 30, 90] * 6))
    assert ctx.prec == before


# These only describe a model or check a chain's structure, so they use neither balls nor float arithmetic.
DESCRIPTIVE = {"arguments", "arrays", "factors", "held", "settings", "sides", "summary"}
DESCRIPTIVE |= {"forced", "require_finite", "require_one_law"}


@pytest.mark.parametrize("cls", [*MODEL_TYPES.values(), em.GibbsChain, PairChain])
def test_every_public_method_that_computes_is_isolated(cls):
    members = {name: inspect.getattr_static(cls, name) for name in dir(cls) if not name.startswith("_")}
    methods = {name: member for name, member in members.items() if inspect.isfunction(member)}
    wrapper = isolated(abs).__code__  # Every isolated function has this same code.
    refusals = {name for name, method in methods.items() if method.__annotations__.get("return") is NoReturn}
    assert methods.keys() - DESCRIPTIVE
    plain = {name for name, method in methods.items() if method.__code__ is not wrapper}
    assert plain <= DESCRIPTIVE | refusals


def test_an_isolated_function_ignores_the_callers_numpy_settings():
    with np.errstate(all="raise"):
        assert isolated(np.exp)(np.float64(-1e4)) == 0
        assert np.geterr()["under"] == "raise"
