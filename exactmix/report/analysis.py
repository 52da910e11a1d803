"""The page about one model, rendered from the record of `analyze`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import PurePath
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes

from exactmix import budget
from exactmix.analysis import rows as analysis_rows
from exactmix.analysis.bounds import without_limits
from exactmix.analysis.wording import (
    are_sticky,
    brief,
    eps_text,
    likeliest_text,
    mass_text,
    steps,
    time_origin_text,
)
from exactmix.certified.enclosure import enclosure_of
from exactmix.certified.parse import floats
from exactmix.claims.finding import catalogue_of
from exactmix.claims.presentation import Curve
from exactmix.claims.record import declaration_json
from exactmix.claims.subject import Subject
from exactmix.errors import LimitError, UndecidedError, UndefinedError
from exactmix.files.models import native
from exactmix.markov.chain import Chain
from exactmix.models.base import Model
from exactmix.models.discrete import DiscreteModel
from exactmix.models.gaussian import ContinuousModel
from exactmix.models.norms import weight_matrix
from exactmix.models.rbm import DBM, RBM
from exactmix.report import chain_figures, formatting, model_figures
from exactmix.report.canvas import heights, picture
from exactmix.report.entries import Entry
from exactmix.report.formatting import Json
from exactmix.report.model_figures import Frame, png_address
from exactmix.report.rendering import render
from exactmix.version import __version__

Drawing: TypeAlias = Callable[[Axes], str]

# What one value in a picture may cost, in estimated seconds, and one point of a curve.
_SECONDS_FOR_A_VALUE = 10
_SECONDS_FOR_A_POINT = 0.5
_MOST_SHOWN_PARAMETERS = 400


def analysis_page(
    model: Model, chain: Chain | None, record: Json, shape: tuple[int, int] | None = None
) -> str:
    """One self-contained HTML file. `chain` is None where the model has none.

    `shape` is that of the picture which the visible units make.
    """
    clamped = {int(unit): value for unit, value in record.get("clamp", {}).items()}
    frame = None if shape is None else model_figures.Frame(shape, clamped)
    figures, undrawn = [], []
    for name, title, draw in _drawings(model, chain, record, frame):
        try:
            with budget.at_most(_SECONDS_FOR_A_VALUE):
                figures.append(picture(name, title, draw))
        except (LimitError, UndecidedError, UndefinedError) as error:
            undrawn.append((f"picture: {title.lower()}", without_limits(str(error))))
    sections, catalogue = analysis_rows.sections(record), catalogue_of()
    bounds = [(_entry(each["claim"]), each) for each in record.get("bounds", ())]
    return render(
        "analysis.html",
        version=__version__,
        catalogue=catalogue,
        file=PurePath(record["file"]).name if "file" in record else None,
        headline=analysis_rows.description(record),
        highlights=list(highlights(record)),
        answer=" ".join(sentences(record)),
        modes=mode_cards(record, frame),
        figures=figures,
        tables=[(title, rows) for key, title, rows in sections if key not in ("modes", "bounds", "skipped")],
        bounds=[pair for pair in bounds if analysis_rows.is_telling(pair[1])],
        silent=[pair for pair in bounds if not analysis_rows.is_telling(pair[1])],
        skipped=[row for key, _, rows in sections if key == "skipped" for row in rows] + undrawn,
        model_file=_model_file(model, record["model"]),
    )


def _entry(id: str) -> Entry:
    name, colon, _ = id.partition(":")
    catalogue = catalogue_of(name if colon else None)
    return Entry(declaration_json(catalogue[id]), catalogue.prose)


def _drawings(
    model: Model, chain: Chain | None, record: Json, frame: model_figures.Frame | None
) -> Iterator[tuple[str, str, Drawing]]:
    """A quantity that the record lacks gets no picture: it was not asked for, or it says why itself."""
    if chain is not None:
        is_small = chain.is_finite and chain.size <= chain_figures.MOST_PICTURED_STATES
        if record.keys() & {"distance", "mixing_time"}:
            yield "distance", "Distance to the stationary law", partial(_distance, chain=chain, record=record)
        if times := list(map(enclosure_of, record.get("timescales", ()))):
            yield "timescales", "Timescales", partial(chain_figures.draw_timescales, times=times)
        elif record.keys() & {"spectral_gap", "structure"}:
            yield "spectrum", "Spectrum", partial(chain_figures.draw_spectrum, chain=chain)
        if are_sticky(modes := record.get("modes", ())) and frame is None and modes[0]["pictures"]:
            pictures = [np.array(mode["pictures"]) for mode in modes]
            labels = [f"mode {rank}" for rank in range(1, len(modes) + 1)]
            yield (
                "modes",
                "Modes",
                partial(model_figures.draw_modes, pictures=pictures, labels=labels, frame=None),
            )
        if "conductance" in record and is_small:
            members = record["conductance"]["set"]
            yield (
                "bottleneck",
                "Bottleneck",
                partial(chain_figures.draw_bottleneck, chain=chain, members=members),
            )
        if not chain.is_finite and "stationary" in record:
            yield "stationary", "Stationary law", partial(chain_figures.draw_normal_law, chain=chain)
        elif chain.is_finite and (laws := _laws(record)):
            masses = [list(map(enclosure_of, law)) for law in laws]
            yield "stationary", "Stationary law", partial(chain_figures.draw_laws, chain=chain, found=masses)
        if is_small:
            yield "matrix", "Transition matrix", partial(chain_figures.draw_matrix, chain=chain)
    if "marginals" in record and frame is not None and isinstance(model, RBM | DBM):
        layer = record["marginals"]["layers"][0] if isinstance(model, DBM) else record["marginals"]["visible"]
        means = list(map(enclosure_of, layer))
        yield "mean", "Mean image", lambda ax: model_figures.draw_mean(ax, heights(means).tolist(), frame)
    if "norms" in record and isinstance(model, DiscreteModel | ContinuousModel):
        if frame is not None and isinstance(model, RBM | DBM):
            W = model.weights[0] if isinstance(model, DBM) else model.W
            yield "weights", "Weights", partial(model_figures.draw_filters, W=floats(W), frame=frame)
        else:
            yield (
                "weights",
                "Weights",
                lambda ax: chain_figures.draw_weights(ax, floats(weight_matrix(model))),
            )


def _laws(record: Json) -> list[list[Json]]:
    return [record["stationary"]] if "stationary" in record else list(record.get("stationary_laws", ()))


def _true_curves(
    subject: Subject, start: object, times: Sequence[int], levels: Sequence[Fraction]
) -> list[Curve]:
    """The paper's corollaries are false as printed, so only their repairs and sharper forms are drawn."""
    curves = catalogue_of().curves
    return [
        each for each in (curves(subject, start, times, levels) if curves else ()) if each.kind != "printed"
    ]


def _distance(ax: Axes, chain: Chain, record: Json) -> str:
    mixing = record.get("mixing_time", {"lo": 0, "hi": None, "eps": None, "start": None})
    start = record.get("start")
    times = chain_figures.times_for(mixing["hi"] or mixing["lo"])
    draw = partial(chain_figures.draw_distance, ax, chain, times, eps=mixing["eps"], curves=_true_curves)
    if not chain.is_finite or (start is not None and "distance" in record):
        origin = (
            ""
            if start is None
            else f"From the start {formatting.printable(', '.join(map(str, start)), 60)}. "
        )
        return origin + draw(start=start)
    if mixing["start"] is None:
        return draw()
    with suppress(LimitError), budget.at_most(_SECONDS_FOR_A_POINT):
        # Within so little time there may be only a bracket, where τ itself is known.
        if mixing["lo"] != mixing["hi"] or chain.distance(mixing["lo"], digits=3).is_settled(1):
            return draw()
    return "From the start that is worst just before τ, as all starts would cost too much. " + draw(
        start=mixing["start"]
    )


def _model_file(model: Model, summary: Json) -> str | None:
    size = summary.get("size", 0) ** 2 + summary.get("edges", 0) + summary.get("vertices", 0)
    size += summary.get("n", 0) * summary.get("m", 0) * summary.get("K", 1)
    return native.dumps(native.to_json(model)) if size <= _MOST_SHOWN_PARAMETERS else None


# The top of the page: the main figures, what they mean, and the modes

_IMAGES_OF_A_MODE = 4
_LEADING = {"spectral_gap": "spectral gap", "log_likelihood": "mean log-likelihood", "log_partition": "ln Z"}


@dataclass(frozen=True)
class ModeCard:
    images: list[str]
    percent: str
    facts: list[tuple[str, str]]


def highlights(record: Json) -> Iterator[tuple[str, str]]:
    if time := record.get("mixing_time"):
        yield f"mixing time τ({eps_text(time['eps'])}){time_origin_text(record)}", steps(time)
    for key, label in _LEADING.items():
        if key in record:
            found = enclosure_of(record[key])
            yield label, brief(found, 5 if found.has_digits(5) else 3).replace("-", "−", found.hi < 0)


def sentences(record: Json) -> Iterator[str]:
    if time := record.get("mixing_time"):
        origin = time_origin_text(record).removeprefix(" from ") or "its worst start"
        yield (
            f"From {origin}, the chain needs "
            f"{steps(time)} step{'s' * (time['hi'] != 1)} to come within {eps_text(time['eps'])} of its "
            "stationary law, in total variation."
        )
        if time["lo"] != time["hi"]:
            yield "That is proved, and not estimated from samples."
    elif "mixing_time" in record["skipped"]:
        yield f"No mixing time is given: {record['skipped']['mixing_time']}."
    if are_sticky(modes := record.get("modes", ())):
        escapes = [enclosure_of(mode["escape"]) for mode in modes]
        trap = min(range(1, len(modes)), key=lambda k: escapes[k].hi)
        share = "nearly all" if "−" in (mass := mass_text(modes, 0)) else mass
        yield f"Of its {len(modes)} modes, the first holds {share} of the mass."
        if escapes[trap].lo > 0:
            yield (
                f"Mode {trap + 1} holds {mass_text(modes, trap)}, and a visit to it lasts "
                f"{brief(1 / escapes[trap])} steps on average."
            )


def mode_cards(record: Json, frame: Frame | None) -> list[ModeCard]:
    """None for a chain that does not stick, unless there are images to show."""
    modes, model = record.get("modes", ()), record["model"]
    if not are_sticky(modes) and frame is None:
        return []
    cards = []
    for k, mode in enumerate(modes):
        pictures = (mode["pictures"] or ())[:_IMAGES_OF_A_MODE]
        images = [png_address(frame.image(each), model.get("K", 2) - 1) for each in pictures if frame]
        mass = enclosure_of(mode["mass"])
        facts = [
            ("mass", mass_text(modes, k)),
            ("escape", brief(enclosure_of(mode["escape"]))),
            (f"{mode['layer'] or ''} states".strip(), f"{mode['size']:,}"),
            ("likeliest", likeliest_text(model, mode)),
        ]
        cards.append(ModeCard(images, f"{float(mass.lo) * 100:.1f}", facts))
    return cards
