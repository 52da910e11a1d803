"""The methods without a stored kernel. The differential test also runs them, on the smallest models."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from ball_oracle import BallOracle

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, Balls
from exactmix.samplers.alternating import matrix_free
from exactmix.samplers.alternating.joint import Joint
from exactmix.samplers.alternating.matrix_free import fast, modes, slow, weak
from exactmix.samplers.alternating.matrix_free.half_steps import HIDDEN, VISIBLE, HalfSteps, Work
from exactmix.samplers.alternating.matrix_free.modes import HeavyRows


def standard(n, m, scale=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return em.RBM(*(rng.normal(0, *drawn).round(3) for drawn in ((scale, (n, m)), (0.5, n), (0.5, m))))


def wells(n, strength, blocks=1, rare=0):
    """Each block of units has two wells. With `rare`, one unit of each layer is almost never on."""
    rng = np.random.default_rng(1)
    W = np.kron(np.eye(blocks), np.full((n // blocks,) * 2, strength)) + rng.normal(0, 0.1, (n, n))
    a, b = -W.sum(axis=1) / 2, -W.sum(axis=0) / 2
    a[0], b[0] = a[0] - rare, b[0] - rare
    return em.RBM(W.round(3), a.round(3), b.round(3))


MODELS = {
    "fast": standard(8, 7),
    "wide": standard(5, 9, 2),
    "strong": standard(6, 6, 8),
    "softmax": em.SoftmaxRBM(np.random.default_rng(0).normal(0, 1, (3, 4, 6)).round(3)),
    "wells": wells(8, 1.6),
    "many wells": wells(8, 7, blocks=4),
    "rare wells": wells(7, 2.5, rare=150),
}


def forced(model, **options):
    """With so few heavy states that on these models too the bound on the spectrum leaves rows out."""
    method = matrix_free.MatrixFree(model.layers, heavy_states=48, **options)
    return em.GibbsChain(model).forced(method, arithmetics=[FLOATS])


@pytest.fixture(autouse=True)
def small_cores(monkeypatch):
    """So that on these models too the screen drops paths and rank."""
    monkeypatch.setattr(fast, "RANK", 6)
    monkeypatch.setattr(fast, "LATE_STATES", 40)


@pytest.mark.parametrize("name", ["strong", "softmax", "rare wells"])
def test_masses_and_means_keep_their_error_against_balls(name):
    layers = MODELS[name].layers
    steps = HalfSteps(layers)
    functions = np.random.default_rng(0).normal(size=(layers.hidden.size, 2)) ** 9
    with Balls(128).active():
        joint = Joint(layers, Balls(128))
        given, law = joint.given_row(np.arange(joint.rows)).values, joint.column_law.values[0]
        assert all(abs(steps.laws[HIDDEN] / law - 1) < steps.rel)
        errors = abs(steps.given[VISIBLE].mean(functions) - given @ functions.astype(object))
        assert (errors < steps.rel * (given @ abs(functions).astype(object))).all()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("level", [0.05, 0.6, 1])
def test_a_core_bounds_every_eigenvalue_at_any_level(name, level):
    eigenvalues = em.GibbsChain(MODELS[name]).approx_eigenvalues().real[1:]
    upper_bounds = HeavyRows(HalfSteps(MODELS[name].layers), 20, level).upper_bounds
    assert (eigenvalues[: len(upper_bounds)] <= upper_bounds).all()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("overlap", [0, 0.3])
def test_a_core_bounds_the_rest_off_any_vectors(name, overlap):
    """The vectors are poor modes, and the worst x leans on them as far as `overlap` allows."""
    layers = MODELS[name].layers
    kernel = Joint(layers, FLOATS).symmetric_round_trip().values
    slowest = np.linalg.eigh(kernel)[1][:, -4:]
    vectors = np.linalg.qr(slowest + np.random.default_rng(0).normal(0, 0.003, slowest.shape))[0]
    shrink = np.eye(len(kernel)) - (1 - overlap) * vectors @ vectors.T
    truth = np.linalg.eigvalsh(shrink @ kernel @ shrink)[-1]
    ceiling = HeavyRows(HalfSteps(layers), 30, 1).upper_bound_off(vectors, overlap)
    assert truth <= ceiling and (overlap or ceiling < 1)


@pytest.mark.parametrize("name", ["fast", "wide", "softmax", "rare wells"])
@pytest.mark.parametrize("t", [2, 3, 5])
def test_dropped_paths_leave_each_start_between_its_bounds(name, t):
    layers = MODELS[name].layers
    steps, joint = HalfSteps(layers), Joint(layers, FLOATS)
    starts = steps.states(VISIBLE)
    laws = joint.given_row(starts).values @ np.linalg.matrix_power(joint.round_trip().values, t - 1)
    distances = abs(laws - joint.column_law.values).sum(axis=1) / 2
    lows, highs = fast.pruned_distances(steps, starts, fast.likely_paths(steps, t, starts, 0.01))
    assert (lows <= distances).all() and (distances <= highs).all() and np.median(highs - lows) < 0.1
    assert (distances <= fast.screen(steps, t)).all()


@pytest.mark.parametrize("name", MODELS)
def test_answers_agree_with_the_stored_kernel(name):
    chain, stored = forced(MODELS[name]), em.GibbsChain(MODELS[name])
    gap = chain.spectral_gap()
    gap.intersection(stored.spectral_gap())
    for eps, width in ((Fraction(1, 4), 1e-3), (Fraction(1, 100), 1e-2)):
        found, exact = chain.mixing_time(eps), int(stored.mixing_time(eps))
        assert found.lo <= exact <= found.hi <= found.lo * (1 + width)
    for t in (1, 3, exact):
        for start in (None, (1,) * MODELS[name].n):
            assert chain.distance(t, start).intersection(stored.distance(t, start)).lo > 0
    assert gap.has_digits(3)


def test_a_chain_falls_back_on_a_marked_bracket_where_one_layer_cannot_be_listed():
    """The visible units come in twins, so the exact answer is known too. A nudge that parts them hides it."""
    W = np.repeat([[0.5, 0.4, 0.6], [0.3, -0.2, 0.4]], 20, axis=0)
    exact = em.GibbsChain(em.RBM(W, -W.sum(axis=1) / 2, -W.sum(axis=0) / 2))
    nudged = em.GibbsChain(exact.model.replace(a=-W.sum(axis=1) / 2 + np.arange(40) * 1e-13))
    gap, time = nudged.spectral_gap(), nudged.mixing_time()
    assert gap.is_bracket and gap.lo < exact.spectral_gap().lo < gap.hi < 2 * gap.lo
    assert time.lo <= int(exact.mixing_time()) < time.hi < 10 * time.lo


def test_a_tiny_layer_is_asked_for_no_more_modes_than_it_has():
    model = standard(8, 2, 0.01)
    assert forced(model).spectral_gap().intersection(em.GibbsChain(model).spectral_gap()).lo > 0


def test_a_tight_limit_does_not_spoil_later_answers():
    chain = forced(MODELS["many wells"])
    with em.limits(seconds=0.035):
        hurried = chain.spectral_gap()
    fresh = forced(MODELS["many wells"])
    assert hurried.lo < chain.spectral_gap().lo == fresh.spectral_gap().lo
    assert chain.mixing_time() == fresh.mixing_time()


@pytest.mark.parametrize("seconds", [0.008, 0.2])
def test_slow_distances_keep_to_the_limit_and_stay_true(seconds):
    model = MODELS["many wells"]
    steps, stored = HalfSteps(model.layers), em.GibbsChain(model)
    found = modes.slow_modes(steps, HeavyRows(steps, 48, 1), 15, 28)
    distances = slow.SlowDistances(steps, found, Work(model.layers, 0))
    distance, time = stored.distance(500), int(stored.mixing_time())
    with em.limits(seconds=seconds):
        assert slow.SlowDistances(steps, found, Work(model.layers, 0)).is_cut_short == (seconds < 0.2)
    with em.limits(seconds=seconds / 100):
        low, high, _ = distances.worst(500, steps.states(VISIBLE), work := Work(model.layers, 0))
        assert 0 <= work.left() < seconds / 100 and low < distance < high
    with em.limits(seconds=seconds + 0.004):
        lo, hi, _ = distances.mixing_time(0.25, 0.25, work := Work(model.layers, 0))
        assert 0 <= work.left() < seconds and lo <= time <= hi


@pytest.mark.parametrize("routine", ["scipy.sparse.linalg.lobpcg", "numpy.linalg.eigh"])
@pytest.mark.parametrize("raises", [True, False])
def test_a_solver_that_breaks_down_proves_nothing(monkeypatch, routine, raises):
    def broken(*arrays, **options):
        if raises:
            raise ValueError if "lobpcg" in routine else np.linalg.LinAlgError
        return arrays[-1][0] * np.nan, arrays[-1] * np.nan

    truth = em.GibbsChain(MODELS["wells"]).spectral_gap()
    monkeypatch.setattr(routine, broken)
    with suppress(em.UndecidedError):  # The trace needs no LOBPCG, and may still answer.
        assert truth.intersection(forced(MODELS["wells"]).spectral_gap()).lo > 0
    monkeypatch.setattr(matrix_free, "_HOPELESS_TRACE", 0)
    with pytest.raises(em.UndecidedError):
        forced(MODELS["wells"]).spectral_gap()


@pytest.mark.parametrize(("seed", "searched_to"), [(1, 256), (3, 256), (0, 0), (2, 0)])
def test_the_start_of_a_fast_chain_is_not_merely_a_bad_one(monkeypatch, seed, searched_to):
    monkeypatch.setattr(fast, "LATE_STATES", 128)
    model = standard(8, 8, seed=seed)
    assert (
        forced(model, first_from=searched_to).mixing_time().start == em.GibbsChain(model).mixing_time().start
    )


def test_a_start_whose_bounds_are_nan_does_not_count_as_mixed(monkeypatch):
    errors = slow.SlowDistances._errors
    monkeypatch.setattr(
        slow.SlowDistances, "_errors", lambda *given: np.where(given[-1] == 77, np.nan, errors(*given))
    )
    chain = forced(MODELS["wells"])
    assert chain.mixing_time().hi is None and chain.distance(10**5).hi == 1


EXTREMES = {
    "nearly independent": standard(4, 4).tempered(1e-7),
    "weak": standard(4, 4, 0.3),
    "strong": standard(4, 4, 9),
    "rare": standard(4, 4).replace(a=[-150, 0, 1, 0], b=[0, -40, 0, 0]),
    "repeated": em.RBM(2 * np.eye(4), [-1] * 4, [-1] * 4),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_the_trace_bounds_eigenvalues_and_every_start_with_any_number_of_vectors(name, monkeypatch):
    monkeypatch.setattr(weak, "FIRST_VECTORS", 1)
    model, oracle = EXTREMES[name], BallOracle.alternating(EXTREMES[name])
    krylov, work = weak.Krylov(HalfSteps(model.layers)), Work(model.layers, 0)
    values = [1 - 1 / time for time in em.GibbsChain(model).timescales(4)]
    top = oracle.modulus()
    while True:
        lows, highs = krylov.projection.eigenvalues(4)
        assert Fraction(lows[0]) <= top.hi and top.lo <= Fraction(highs[0])
        assert all(lo <= x.hi and x.lo <= hi for lo, hi, x in zip(lows, highs, values, strict=False))
        for t, level in ((1, 0), (2, 0), (2, 0.01), (3, 0.001), (3, 0.3)):
            found = krylov.distances(t, np.arange(16), level, work)
            assert all(truth.lo <= high for truth, high in zip(oracle.distances(t), found, strict=True))
        if not krylov.grows(work):
            break
    assert highs[0] - lows[0] < 1e-10


@pytest.mark.parametrize("scale", [0.05, 0.3, 0.6])
def test_a_weak_model_has_its_digits_and_its_exact_time(scale):
    chain, stored = forced(standard(8, 8, scale)), em.GibbsChain(standard(8, 8, scale))
    for ask in (em.GibbsChain.spectral_gap, em.GibbsChain.lambda2, lambda chain: chain.timescales(3)[2]):
        assert ask(chain).has_digits(9) and ask(chain).intersection(ask(stored)).lo > 0
    assert chain.mixing_time() == stored.mixing_time()
