"""What Lemma 10 and its proof say of two copies of the sampler, started at x and y."""

from collections.abc import Callable
from fractions import Fraction

from exactmix.certified.enclosure import Enclosure
from exactmix.certified.exact import Real, decided_sign
from exactmix.certified.parse import ExactArray
from exactmix.claims.expressions import Quantity
from exactmix.claims.parameters import t
from exactmix.claims.quantities import steps_of
from exactmix.claims.subject import Subject
from exactmix.errors import UndefinedError
from exactmix.models.gaussian import GaussianRBM
from exactmix.papers.tosh2016.couplings.interleaved import InterleavedCoupling
from exactmix.papers.tosh2016.notation_gaussian import GAUSSIAN, kernel_as, state, unclipped, x, y
from exactmix.samplers.continuous.gaussian import GaussianKernel


def _separation(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure | bool:
    gap = state(gap, unclipped(subject).n)
    if steps_of(steps) == 0:
        return any(decided_sign(entry) for entry in gap)
    return kernel_as(subject, GaussianKernel).separation(steps_of(steps), gap, subject.digits)


def _coupling(subject: Subject, gap: ExactArray) -> InterleavedCoupling:
    model = subject.model_as(GaussianRBM)
    square = unclipped(subject).W[0, 0] ** 2
    if model.W.size > 1 or decided_sign(square * (1 - square)) != 1:
        raise UndefinedError("the interleaved coupling is computed only at 1 × 1, for 0 < |w| < 1")
    return InterleavedCoupling(model, state(gap, 1)[0], negligible=Fraction(1, 10 ** (subject.digits + 6)))


def _failure(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure:
    return _coupling(subject, gap).failure(steps_of(steps), digits=subject.digits)


def _waiting(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure:
    return _coupling(subject, gap).waiting(steps_of(steps), digits=subject.digits)


def _mean_square(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure:
    return _coupling(subject, gap).mean_square(steps_of(steps), digits=subject.digits)


def _first_close(subject: Subject, gap: ExactArray) -> int:
    first = _coupling(subject, gap).first_gamble()
    if first == 1:
        raise UndefinedError("the copies start within the radius of a gamble, so S₁ is random")
    return first - 1


def _late(subject: Subject, steps: Real, gap: ExactArray) -> bool:
    return _first_close(subject, gap) >= steps


def _still_far(subject: Subject, steps: Real, gap: ExactArray) -> Enclosure | bool:
    coupling, model = _coupling(subject, gap), subject.model_as(GaussianRBM)
    weight = model.W[0, 0]
    edge = model.sigma[0] / (2 * weight**2)
    if steps_of(steps) < coupling.first_gamble():
        return bool(abs(gap.flat[0]) * weight ** (2 * steps) >= edge)
    return coupling.failure(steps_of(steps), beyond=edge, digits=subject.digits)


def _at_time(
    name: str, latex: str, compute: Callable[..., object], meaning: str, top: int | None = 1
) -> Quantity:
    return Quantity(name, latex, compute, models=GAUSSIAN, args=(t, x - y), span=(0, top), meaning=meaning)


separation = _at_time(
    "separation",
    r"{\Vert X_{#1}(v) - Y_{#1}(v) \Vert}_{TV}",
    _separation,
    "the distance between the laws of v from the starts x and y. No coupling fails less often",
)
failure = _at_time(
    "failure", r"\Pr(X_{#1}(v) \ne Y_{#1}(v))", _failure, "under the paper's interleaved coupling, at 1 × 1"
)
waits = _at_time("waiting", r"\Pr(S_2 \ge #1)", _waiting, "that the copies neither meet nor gamble twice")
mean_square = _at_time(
    "mean_square", r"E\,d_v(X_{#1}, Y_{#1})", _mean_square, "under the interleaved coupling", top=None
)
is_late = _at_time("late", r"\Pr(S_1 \ge #1)", _late, "0 or 1, as nothing is random before the first gamble")
far = _at_time("far", r"\Pr(Z_{#1} \ge \bar\epsilon_0)", _still_far, "Zₛ is d_h after s + 1 steps")
S1 = Quantity("S1", "S_1", _first_close, models=GAUSSIAN, args=(x - y,), meaning="the first s with Zₛ ≤ ε₀")
