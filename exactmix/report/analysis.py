"""The page about one model, rendered from its `Analysis`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import PurePath
from typing import TypeAlias, cast

from matplotlib.axes import Axes

from exactmix import budget
from exactmix.analysis.analyze import Analysis
from exactmix.analysis.rows import (
    MAIN_KEYS,
    are_sticky,
    description,
    eps_text,
    likeliest_text,
    mass_text,
    mixing_times,
    row_groups,
)
from exactmix.certified.parse import floats
from exactmix.certified.printing import brief, steps_text
from exactmix.claims.catalogue import Curve, catalogue_of
from exactmix.claims.subject import Subject
from exactmix.claims.verdict import declaration_json
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.files.models import native
from exactmix.markov.mixing.queries import MixingTime
from exactmix.models.base import Capability, Model
from exactmix.models.discrete import DiscreteModel
from exactmix.report.canvas import heights, picture
from exactmix.report.chain_figures import (
    MOST_PICTURED_STATES,
    draw_bottleneck,
    draw_distance,
    draw_laws,
    draw_matrix,
    draw_normal_law,
    draw_spectrum,
    draw_timescales,
    draw_weights,
    times_for,
)
from exactmix.report.entries import Entry
from exactmix.report.formatting import entry_count, printable
from exactmix.report.model_figures import Frame, draw_filters, draw_mean, draw_modes, png_address
from exactmix.report.rendering import render
from exactmix.version import __version__

Drawing: TypeAlias = Callable[[Axes], str]

# Limits on estimated time: for any one value in a picture, and for one point of the worst-start curve.
_SECONDS_FOR_A_VALUE = 10
_SECONDS_FOR_A_POINT = 0.5
_MOST_SHOWN_PARAMETERS = 400
_IMAGES_OF_A_MODE = 4


def analysis_page(analysis: Analysis, shape: tuple[int, int] | None = None) -> str:
    """Return one self-contained HTML file. `shape` is that of the picture which the visible units make."""
    request = analysis.request
    clamped = request.source.get("clamp", {})
    frame = None if shape is None else Frame(shape, clamped)
    figures, undrawn = [], []
    for name, title, draw in _drawings(analysis, frame):
        try:
            with budget.at_most(_SECONDS_FOR_A_VALUE):
                figures.append(picture(name, title, draw))
        except (LimitError, UndecidedError, UndefinedError) as error:
            # A picture has limits of its own, which no option sets, so they are not quoted.
            reason = error.cause if isinstance(error, LimitError) else str(error)
            undrawn.append((f"picture: {title.lower()}", reason))
    sections, catalogue = row_groups(analysis), catalogue_of()
    informative, others = [], []
    for bound in analysis.answers.get("bounds", ()):
        # The template shares its filters with the report, which shows outcomes as JSON.
        row = _entry(bound.outcome.claim.id), bound.to_json()
        if bound.is_informative:
            informative.append(row)
        else:
            others.append(row)
    return render(
        "analysis.html",
        version=__version__,
        catalogue=catalogue,
        file=PurePath(request.source["file"]).name if "file" in request.source else None,
        headline=description(request),
        highlights=list(highlights(analysis)),
        answer=" ".join(sentences(analysis)),
        modes=mode_cards(analysis, frame),
        figures=figures,
        tables=[(title, rows) for key, title, rows in sections if key not in ("modes", "bounds", "skipped")],
        bounds=informative,
        silent=others,
        skipped=[row for key, _, rows in sections if key == "skipped" for row in rows] + undrawn,
        model_file=_model_file(request.model),
    )


def _entry(id: str) -> Entry:
    """Return the declaration of a claim, in the form that the templates show."""
    name, colon, _ = id.partition(":")
    catalogue = catalogue_of(name if colon else None)
    return Entry(declaration_json(catalogue[id]), catalogue.prose)


def _drawings(analysis: Analysis, frame: Frame | None) -> Iterator[tuple[str, str, Drawing]]:
    """Yield the name, title and drawing of each picture. A question without an answer gets none."""
    model, chain, answers = analysis.request.model, analysis.request.chain_if_any(), analysis.answers
    if chain is not None:
        is_small = chain.is_finite and chain.size <= MOST_PICTURED_STATES
        if answers.keys() & {"distance", "mixing_time"}:
            yield "distance", "Distance to the stationary law", partial(_distance, analysis=analysis)
        if times := answers.get("timescales"):
            yield "timescales", "Timescales", partial(draw_timescales, times=times)
        elif answers.keys() & {"spectral_gap", "structure"} and not _has_only_brackets(model):
            yield "spectrum", "Spectrum", partial(draw_spectrum, chain=chain)
        if are_sticky(modes := answers.get("modes", ())) and frame is None and modes[0].pictures is not None:
            pictures = [mode.pictures for mode in modes]
            labels = [f"mode {rank}" for rank in range(1, len(modes) + 1)]
            yield (
                "modes",
                "Modes",
                partial(draw_modes, model=model, pictures=pictures, labels=labels, frame=None),
            )
        if "conductance" in answers and is_small:
            members = answers["conductance"].set
            yield "bottleneck", "Bottleneck", partial(draw_bottleneck, chain=chain, members=members)
        laws = [answers["stationary"]] if "stationary" in answers else answers.get("stationary_laws")
        if not chain.is_finite and "stationary" in answers:
            yield "stationary", "Stationary law", partial(draw_normal_law, chain=chain)
        elif chain.is_finite and laws:
            yield "stationary", "Stationary law", partial(draw_laws, chain=chain, found=laws)
        if is_small:
            yield "matrix", "Transition matrix", partial(draw_matrix, chain=chain)
    are_real = model.has(Capability.VISIBLE_NOISE)
    if frame is not None and (are_real or model.has(Capability.LAYERS | Capability.BINARY)):
        if marginals := answers.get("marginals"):
            means = marginals["layers"][0] if "layers" in marginals else marginals["visible"]
            yield "mean", "Mean image", lambda ax: draw_mean(ax, heights(means).tolist(), frame, are_real)
        if "norms" in answers:
            first_weights = next(iter(model.arrays().values()))
            yield "weights", "Weights", partial(draw_filters, W=first_weights, frame=frame)
    elif "norms" in answers:
        yield "weights", "Weights", lambda ax: draw_weights(ax, floats(model.weight_matrix))


def _has_only_brackets(model: Model) -> bool:
    """Whether its chain has neither a matrix nor a closed form, from which eigenvalues could be drawn."""
    return model.has(Capability.VISIBLE_NOISE | Capability.ENERGY)


def _true_curves(
    subject: Subject, start: object, times: Sequence[int], levels: Sequence[Fraction]
) -> list[Curve]:
    """Return the catalogue's repaired and sharper bounds. Its printed ones may be false."""
    curves = catalogue_of().curves
    return [
        each for each in (curves(subject, start, times, levels) if curves else ()) if each.kind != "printed"
    ]


def _distance(ax: Axes, analysis: Analysis) -> str:
    """Draw d(t): from the start that was asked for, or from the worst start if that is affordable."""
    request, chain = analysis.request, analysis.request.chain
    mixing = analysis.answers.get("mixing_time", MixingTime(0, None))
    eps = request.eps if "mixing_time" in analysis.answers else None
    start = None if request.origin is None else request.written(request.origin)
    times = times_for(mixing.hi or mixing.lo)
    draw = partial(draw_distance, ax, chain, times, eps=eps, curves=_true_curves)
    if start is not None and (not chain.is_finite or "distance" in analysis.answers):
        return f"From the start {printable(', '.join(map(str, start)), 60)}. " + draw(start=start)
    if not chain.is_finite or mixing.start is None:
        return draw()
    with suppress(LimitError), budget.at_most(_SECONDS_FOR_A_POINT):
        # Within so little time there may be only a bracket, where τ itself is known.
        if mixing.lo != mixing.hi or chain.distance(mixing.lo, digits=3).is_settled(1):
            return draw()
    caption = "From the start that is worst just before τ, as all starts would cost too much. "
    return caption + draw(start=mixing.start)


def _model_file(model: Model) -> str | None:
    """Return the model as the text of a JSON file, or None if it is too large to show."""
    counts = [entry_count(model, name) for name in model.parameters]
    return native.dumps(native.to_json(model)) if max(counts) <= _MOST_SHOWN_PARAMETERS else None


# The top of the page: the main results, what they mean, and the modes


@dataclass(frozen=True)
class ModeCard:
    """What the page shows of one mode. `images` are data URLs, and `percent` is its share of the mass."""

    images: list[str]
    percent: str
    facts: list[tuple[str, str]]


def highlights(analysis: Analysis) -> Iterator[tuple[str, str]]:
    """Yield the label and the value of each main result."""
    if "mixing_time" in analysis.answers:
        origin, time = mixing_times(analysis)[0]
        yield f"mixing time τ({eps_text(time.eps)}){origin}", steps_text(time)
    for question, value in analysis.numbers():
        if question.key in MAIN_KEYS:
            shown = brief(value, 5 if value.has_digits(5) else 3)
            yield question.label, shown.replace("-", "−", 1) if value.hi < 0 else shown


def sentences(analysis: Analysis) -> Iterator[str]:
    """Yield the sentences that say what the mixing time and the modes mean."""
    if "mixing_time" in analysis.answers:
        origin, time = mixing_times(analysis)[0]
        steps = "step" if time.hi == 1 else "steps"
        yield (
            f"From {origin.removeprefix(' from ') or 'its worst start'}, the chain needs "
            f"{steps_text(time)} {steps} to come within {eps_text(time.eps)} of its "
            "stationary law, in total variation."
        )
        if time.lo != time.hi:
            yield "That is proved, and not estimated from samples."
    elif "mixing_time" in analysis.failures:
        yield f"No mixing time is given: {analysis.failures['mixing_time']}."
    if are_sticky(modes := analysis.answers.get("modes", ())):
        escapes = [mode.escape for mode in modes]
        stickiest = min(range(1, len(modes)), key=lambda k: escapes[k].hi)
        share = "nearly all" if modes[0].mass.lo >= Fraction(999, 1000) else brief(modes[0].mass)
        yield f"Of its {len(modes)} modes, the first holds {share} of the mass."
        if escapes[stickiest].lo > 0:
            yield (
                f"Mode {stickiest + 1} holds {mass_text(modes, stickiest)}, and a visit to it lasts "
                f"{brief(1 / escapes[stickiest])} steps on average."
            )


def mode_cards(analysis: Analysis, frame: Frame | None) -> list[ModeCard]:
    """Return a card for each mode. A chain with one mode gets none, unless there are images to show."""
    modes = analysis.answers.get("modes", ())
    if not are_sticky(modes) and frame is None:
        return []
    cards = []
    for k, mode in enumerate(modes):
        images = []
        if frame is not None and mode.pictures is not None:
            darkest = max(cast(DiscreteModel, analysis.request.model).alphabets[0])
            images = [png_address(frame.image(each), darkest) for each in mode.pictures[:_IMAGES_OF_A_MODE]]
        facts = [
            ("mass", mass_text(modes, k)),
            ("escape", brief(mode.escape)),
            (f"{mode.layer or ''} states".strip(), f"{mode.size:,}"),
            ("likeliest", likeliest_text(analysis.request, mode)),
        ]
        cards.append(ModeCard(images, f"{float(mode.mass.lo) * 100:.1f}", facts))
    return cards
