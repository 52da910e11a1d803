"""What the page about one model says first: its main figures, what they mean, and the modes."""

from collections.abc import Iterator
from dataclasses import dataclass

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
from exactmix.report.figures.images import Frame, png_address
from exactmix.report.values import Json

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
