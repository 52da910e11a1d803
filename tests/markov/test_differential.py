"""Every method, in every arithmetic, against plain ball arithmetic, on the models that break bounds.

A method joins by being in a question's `METHODS` or by being offered by a chain, and a kind of chain by a
line in `CHAINS`. `--effort deep` runs a long sample.
"""

from collections import Counter
from contextlib import suppress
from copy import copy
from fractions import Fraction
from itertools import product
from operator import attrgetter

import numpy as np
import pytest
from ball_oracle import BITS, BallOracle
from flint import arb
from sampler_oracle import sampler_oracle

import exactmix as em
from exactmix.certified.arithmetic import FLOATS, RATIONALS, Balls
from exactmix.certified.exact import ball
from exactmix.certified.precision import precision
from exactmix.certified.tables import each
from exactmix.markov import mixing, spectrum
from exactmix.markov.chain import Chain
from exactmix.markov.mixing import slow_modes
from exactmix.markov.mixing.queries import Distance
from exactmix.markov.mixing.stored import StoredKernelMethod
from exactmix.markov.spectrum.queries import Lambda2
from exactmix.markov.transition import Symmetry, Transition
from exactmix.samplers.alternating.matrix_free import MatrixFree

LEVELS = ["1e-30", "1e-9", "0.01", "1/4", "1/4", "1/2", "0.99"]
# The smaller layer may come first or last, and on the smallest the joint matrix is stored too.
QUICK = {"shapes": [(3, 4), (3, 3), (3, 2), (2, 2), (3, 2)], "bits": (128, 256)}
LONG = {"shapes": [(3, 4), (3, 3), (2, 3), (4, 3), (4, 4)], "bits": (128, 256, 512, 1024, 2048, 4096, 8192)}
LONG_SAMPLE = 25
OWN_METHODS = {"exact draw", "matrix-free", "one layer", "monotone", "twins"}
LAW_METHODS = ("matrix power", "pushing", "layer power")
# These bound one side only, so an answer counts if it says anything.
ONE_SIDED = {"spectral norm", "influence", "mean field", "killed chain", "two blocks"}
# These are supplements, which would be left nothing to do after squaring.
ALONE = {"single steps", "sparse modes", "gap bracket"}


def wells(rng, n, m, scale):
    W = rng.uniform(0.5, 1.5, (n, m)).round(2) * scale
    return W, -W.sum(1) / 2 + rng.normal(0, 0.3, n).round(2), -W.sum(0) / 2


def rare_unit(rng, n, m):
    W, a, b = wells(rng, n, m, rng.uniform(20, 40))
    # The other units keep their wells.
    W[-1], W[:, -1] = rng.normal(0, 1, m), rng.normal(0, 1, n)
    a, b = -W[:, :-1].sum(1) / 2, -W[:-1].sum(0) / 2
    for bias in [[a], [b], [a, b], [a, b]][rng.integers(4)]:
        bias[-1] = -rng.uniform(150, 800)
    return em.RBM(W.round(2), a.round(2), b.round(2))


def strong(rng, n, m):
    return em.RBM(rng.normal(0, rng.uniform(10, 40), (n, m)).round())


def near_twins(rng, n, m):
    W = np.outer(rng.choice([-1, 1], n), rng.choice([-1, 1], m)) * Fraction(int(rng.integers(1, 20)))
    W[0, 0] += Fraction(1, 10 ** int(rng.integers(6, 40)))
    return em.RBM(W)


def near_equal_eigenvalues(rng, n, m):
    W = np.eye(n, m, dtype=object) * Fraction(int(rng.integers(5, 80)))
    W[0, 0] += Fraction(int(rng.integers(2)), 10 ** int(rng.integers(3, 20)))
    return em.RBM(W, -W.sum(1) / 2, -W.sum(0) / 2)


def two_wells(rng, n, m):
    return em.RBM(*wells(rng, n, m, rng.uniform(1, 15)))


def rational(rng, n, m):
    logs = np.frompyfunc("log({})".format, 1, 1)
    return em.RBM(logs(rng.integers(1, 9, (n, m))), logs(rng.integers(1, 4, n)))


def softmax(rng, n, m):
    return em.SoftmaxRBM(rng.normal(0, 15, (3, min(n - 1, 2), m)).round(1))


def independent(rng, n, m):
    return em.RBM(np.zeros((n, m)), rng.normal(0, 100, n).round(), rng.normal(0, 1, m).round(2))


def weak(rng, n, m):
    biases = (rng.normal(0, rng.choice([0.1, 1, 300]), size).round(2) for size in (n, m))
    return em.RBM(rng.normal(0, 10 ** rng.uniform(-3, -0.5), (n, m)).round(6), *biases)


def alternating(draw):
    def case(rng, shape):
        model = draw(rng, *shape)
        return em.GibbsChain(model), BallOracle.alternating(model)

    return case


def sampled(name, most_units=4):
    def case(rng, shape):
        draw = (rare_unit, strong, two_wells, near_twins)[rng.integers(4)]
        units = min(sum(shape) - 2, most_units)
        model = draw(rng, 2, units - 2) if units > 3 else two_wells(rng, max(units - 1, 1), 1)
        return em.GibbsChain(model, name), sampler_oracle(model, name)

    return case


def hard_core(rng):
    graph = ("path(4)", "cycle(4)", "star(4)", "grid(2,3)")[rng.integers(4)]
    return em.HardCore(graph, Fraction(10) ** int(rng.integers(-40, 40)))


def potts(rng):
    return em.Potts("path(2)", int(rng.integers(3, 5)), round(rng.uniform(-30, 60), 2))


def ferromagnet(rng):
    """It is one once the middle spin is read upside down."""
    weights = rng.uniform(0.1, 2.5, 2).round(2)
    return em.Ising(rng.normal(0, 1, 3).round(2), [(0, 1, -weights[0]), (1, 2, -weights[1])])


def colouring(rng):
    return em.Colouring("path(3)", 3)


def ragged(rng):
    """Unequal alphabets, and weights across and past the range of floats. The value 0 is always allowed."""

    def table(shape):
        weights = np.frompyfunc(lambda k: Fraction(10) ** int(k), 1, 1)(rng.integers(-8, 8, shape))
        weights[1:, 1:] *= rng.random(shape)[1:, 1:] < 0.5
        return weights

    sizes = rng.permutation([2, 3, 2]).tolist()
    rare = [1] * (sizes[1] - 1) + [f"exp(-{rng.integers(150, 900)})"]
    return em.MRF(sizes, [([0, 1], table(sizes[:2])), ([1, 2], table(sizes[1:])), ([1], rare)])


def twins(rng):
    """Three twins about a hub, of which one counts its values the other way. Some states are very rare."""
    spoke = np.frompyfunc(lambda k: Fraction(10) ** int(k), 1, 1)(rng.integers(-6, 6, (2, 2)))
    spoke[1, 1] *= int(rng.integers(2))
    rare = [1, f"exp(-{rng.integers(1, 800)})"]
    return em.MRF([2] * 4, [([0, 1], spoke), ([2, 0], spoke.T), ([0, 3], spoke[:, ::-1]), ([0], rare)])


def clique(rng):
    """Twins that repel or attract each other. Where they repel, no count shows the slowest mode."""
    return em.Potts("complete(4)", 2, round(rng.uniform(-12, 4), 2))


def on_field(draw, *names):
    def case(rng, shape):
        model, name = draw(rng), names[rng.integers(len(names))]
        return em.GibbsChain(model, name), sampler_oracle(model, name)

    return case


def bare(is_reversible):
    def case(rng, shape):
        size = sum(shape)
        flows = np.frompyfunc(lambda k: Fraction(1, 10 ** int(k)), 1, 1)(rng.integers(0, 25, (size, size)))
        flows[np.diag_indices(size)] = Fraction(1, 7)
        chain = em.MarkovChain(flows + flows.T if is_reversible else flows, normalize=True)
        with precision(BITS):
            return chain, BallOracle.of_matrix(each(ball, chain.P), range(size))

    return case


def rounded(rng, shape):
    """Reversible until each row is divided by its sum in floats, with very rare states and missing moves."""
    size = sum(shape)
    flows = 10 ** -rng.uniform(0, 6, (size, size)) * (rng.random((size, size)) < 0.4) + np.eye(size, k=1)
    scales = 10 ** -rng.uniform(0, 12, size)
    flows = (flows + flows.T + np.eye(size)) * np.outer(scales, scales) + np.diag(scales**2)
    chain = em.MarkovChain(flows / flows.sum(1, keepdims=True))
    with precision(BITS):
        return chain, BallOracle.of_matrix(each(ball, chain.P), range(size))


MODELS = (rare_unit, strong, near_twins, near_equal_eigenvalues, two_wells, rational, softmax, independent)
CHAINS = {draw.__name__: alternating(draw) for draw in MODELS}
CHAINS |= {"bare": bare(False), "bare_reversible": bare(True), "bare_rounded": rounded}

SAMPLERS = ("glauber", "metropolis", "scan", "random-block", "flip-the-state", "visible", "lazy(alternating)")
CHAINS |= {name: sampled(name) for name in SAMPLERS} | {"tempering": sampled("tempering(1, 1/2)", 2)}

FIELDS = (hard_core, potts, colouring, ragged)
ON_FIELDS = ("glauber", "metropolis", "scan", "random-block", "hidden")
CHAINS |= {f"alternating {draw.__name__}": on_field(draw, "alternating") for draw in FIELDS}
CHAINS |= {draw.__name__: on_field(draw, *ON_FIELDS) for draw in FIELDS}
CHAINS["twins"] = on_field(twins, "glauber", "metropolis", "scan", "random-block", "flip-the-state")
CHAINS["clique"] = on_field(clique, "glauber", "metropolis")
CHAINS |= {"weak": alternating(weak)}
CHAINS["ferromagnet"] = on_field(ferromagnet, "glauber")


def meet(found, truth):
    return found.lo <= truth.hi and truth.lo <= found.hi


def says_something(name, found):
    return found.hi - found.lo < 1 if name in ONE_SIDED else found.has_digits(3)


class WholeMatrix(Transition):
    """A chain as its plain matrix, with no factorisation and no methods of its own."""

    def __init__(self, step):
        self._step = step

    size = property(attrgetter("_step.size"))
    is_rational = property(attrgetter("_step.is_rational"))
    height = property(attrgetter("_step.height"))
    symmetry = property(attrgetter("_step.symmetry"))
    cost = property(attrgetter("_step.cost"))
    matrix = property(attrgetter("_step.matrix"))
    law = property(attrgetter("_step.law"))
    structure = property(attrgetter("_step.structure"))
    imbalance = property(attrgetter("_step.imbalance"))
    sparse_step = property(attrgetter("_step.sparse_step"))
    pusher = property(attrgetter("_step.pusher"))


class ByTrace(MatrixFree):
    """Without the heavy rows, which would settle a small model's spectrum first."""

    def _by_heavy_rows(self, count, work):
        raise em.UndecidedError("the heavy rows are left out")


class Trial:
    """One drawn chain. `answered` counts the answers with digits, so that no method passes by silence."""

    def __init__(self, kind, seed, shapes, bits):
        self.rng = np.random.default_rng([seed, *kind.encode()])
        self.chain, self.oracle = CHAINS[kind](
            self.rng, shapes[(seed + list(CHAINS).index(kind)) % len(shapes)]
        )
        self.step, self.answered = self.chain.transition, Counter()
        self.eps = Fraction(LEVELS[self.rng.integers(len(LEVELS))])
        self.scale = self.oracle.time_scale(min(self.eps, Fraction(1, 4)))
        self.times = sorted({1, 2, self.scale // 40 + 3, self.scale // 3 + 1})
        self.arithmetics = [FLOATS, *map(Balls, bits), *[RATIONALS] * self.step.is_rational]
        self.forms = [self.step] if self.step.isospectral is not self.step or self.step.size > 32 else []
        self.forms += [WholeMatrix(self.step)] * (self.step.size <= 32)

    def run(self):
        modulus = self.oracle.modulus()
        for step, arithmetic in product(self.forms, self.arithmetics):
            if step.isospectral.size**3 * arithmetic.term_seconds > 2e-3:
                continue  # The highest precisions are run on the smallest chains.
            for method in mixing.METHODS:
                if isinstance(method, StoredKernelMethod):
                    method = type(method)(screen_from=self.rng.choice([0, 10**9]))
                # Single steps would walk for as long as they are allowed to.
                with em.limits(seconds=0.01 if method.name == "single steps" else None):
                    self.distances(method.name, self.forced(step, [method], [arithmetic]))
                    # Floats go first, as they tell a later arithmetic how long the time is.
                    both = list(dict.fromkeys((FLOATS, arithmetic)))
                    after = [] if method.name in ALONE else ["squaring"]
                    self.mixing_time(method.name, self.forced(step, [method, *after], both))
            for method in spectrum.METHODS:
                self.gap(method.name, self.forced(step, [method], [arithmetic]), modulus)
        self.timescales()
        for name, arithmetic in product({own.name for own in self.step.methods_with(())}, self.arithmetics):
            self.everything(name, self.forced(self.step, [name], [arithmetic]), modulus)
        if "matrix-free" in {own.name for own in self.step.own_methods()}:
            self.everything("trace", self.forced(self.step, [ByTrace(self.step.layers)], [FLOATS]), modulus)
        with em.limits(seconds=10 ** self.rng.uniform(-4, -2)):
            self.everything("tight limits", copy(self.chain), modulus)
        self.laws()
        self.autocorrelation()
        time = self.chain.mixing_time(self.eps)
        assert time.lo == time.hi
        self.confirm("unforced", time)
        return self.answered

    def laws(self):
        """The law at time t must be as far from π as the oracle says."""
        start, t = self.oracle.starts[-1], min(self.times[-1], 20)
        truth, stationary = self.oracle.distance(t, start), self.chain.stationary()
        for name, arithmetic in product(LAW_METHODS, self.arithmetics[:2]):
            with suppress(em.UndecidedError, em.LimitError), em.limits(seconds=0.02):
                law = self.forced(self.step, [name], [arithmetic]).law(t, start)
                found = sum(abs(mass - limit) for mass, limit in zip(law, stationary, strict=True)) / 2
                assert meet(found, truth), (name, t, start)
                self.answered[name] += not law.is_bracket

    def autocorrelation(self):
        """Floats, pressed for more digits than they have so that they use every bound, against balls."""
        f = np.arange(self.step.size) % 3
        with suppress(em.UndecidedError):
            found = self.chain.forced(arithmetics=[FLOATS]).autocorrelation_time(f, digits=20)
            assert meet(found, self.chain.forced(arithmetics=[Balls(BITS)]).autocorrelation_time(f))
            self.answered["autocorrelation"] += found.has_digits(3)

    def forced(self, step, methods, arithmetics):
        return Chain(step, self.chain.space).forced(*methods, arithmetics=arithmetics)

    def everything(self, name, chain, modulus):
        self.distances(name, chain)
        self.mixing_time(name, chain)
        self.gap(name, chain, modulus)

    def distances(self, name, chain):
        one_start = self.oracle.starts[self.rng.integers(len(self.oracle.starts))]
        for t, start in product(reversed(self.times), (None, one_start)):
            chain.transition.cache.pop("contenders", None)  # Another method may have ruled starts out.
            with suppress(em.UndecidedError, em.LimitError):
                found = chain.distance(t, start)
                assert meet(found, self.oracle.distance(t, start)), (name, t, start)
                self.answered[name] += says_something(name, found)

    def mixing_time(self, name, chain):
        with suppress(em.UndecidedError, em.LimitError):
            self.confirm(name, chain.mixing_time(self.eps))

    def confirm(self, name, time):
        assert time.lo <= 1 or self.oracle.distance(time.lo - 1).hi >= self.eps, (name, time)
        assert not time.hi or self.oracle.distance(time.hi).lo < self.eps, (name, time)

    def timescales(self):
        if self.step.isospectral.symmetry < Symmetry.REVERSIBLE:
            return
        with suppress(em.UndecidedError, em.LimitError):
            times = self.forced(self.step, ["Temple"], [FLOATS]).timescales(3)
            for time, value in zip(times, self.oracle.real_parts()[1:], strict=False):
                assert meet(1 - 1 / time, value), time
            self.answered["Temple timescales"] += times[0].has_digits(3)

    def gap(self, name, chain, modulus):
        with suppress(em.UndecidedError, em.LimitError):
            found = chain.spectral_gap()
            assert meet(em.Enclosure(1 - found.hi, 1 - found.lo), modulus), name
            self.answered[name] += says_something(name, found)


def pytest_generate_tests(metafunc):
    if "sample" in metafunc.fixturenames:
        is_long = metafunc.config.getoption("effort") == "deep"
        metafunc.parametrize(
            ("seed", "sample"), [(k, LONG) for k in range(LONG_SAMPLE)] if is_long else [(0, QUICK)]
        )


def test_every_method_agrees_with_plain_balls(seed, sample):
    answered = Counter()
    for kind in CHAINS:
        try:
            answered += Trial(kind, seed, **sample).run()
        except Exception as error:
            error.add_note(f"The chain is of the kind {kind}.")
            raise
    assert answered["trace"] and answered["Temple timescales"] and answered["autocorrelation"]
    standard = (
        method for method in (*mixing.METHODS, *spectrum.METHODS) if {Distance, Lambda2} & {*method.answers}
    )
    assert (
        {method.name for method in standard} | OWN_METHODS | ONE_SIDED | {"tight limits", *LAW_METHODS}
    ) - set(answered) == set()


def test_the_relaxation_bound_is_below_the_mixing_time():
    """A two-state chain that moves with probability p has d(t) = (1 − 2p)ᵗ/2, so τ(1/4) is near ln 2/2p."""
    p = Fraction(1, 10**150)
    chain = em.MarkovChain([[1 - p, p], [p, 1 - p]])
    with precision(BITS):
        truth = em.Enclosure.from_ball(arb(2).log() / -(1 - 2 * ball(p)).log())
    assert truth.lo / 2 < chain.forced("relaxation bound").mixing_time().lo <= truth.lo
    assert chain.mixing_time() == truth.lo // 1 + 1


def test_the_oracle_finds_a_fourfold_eigenvalue():
    """Four separate pairs of units, each with the eigenvalue tanh(w/4)²."""
    oracle = BallOracle.alternating(em.RBM(27 * np.eye(4), [-13.5] * 4, [-13.5] * 4))
    with precision(BITS):
        assert meet(oracle.modulus(), em.Enclosure.from_ball(arb(6.75).tanh() ** 2))


def test_it_catches_an_absent_error_bound_that_is_carried_as_one(monkeypatch):
    bound = slow_modes.DistancesInSubspace._error

    def cut_to_unit(value):
        found = em.Enclosure.from_ball(value)
        return em.Enclosure(*(min(max(end, Fraction(0)), Fraction(1)) for end in (found.lo, found.hi)))

    monkeypatch.setattr(slow_modes.DistancesInSubspace, "_error", lambda self, t: bound(self, t) or arb(0, 1))
    monkeypatch.setattr(slow_modes, "distance_in", cut_to_unit)
    with pytest.raises((AssertionError, ArithmeticError)):
        Trial("rare_unit", 0, **QUICK).run()
    # The oracle alone sees it too, where no bracket comes out inverted.
    with pytest.raises(AssertionError, match="slow modes"):
        for seed in range(0, 20, 5):
            trial = Trial("rare_unit", seed, **QUICK)
            trial.distances("slow modes", trial.chain.forced("slow modes", arithmetics=[Balls(128)]))
