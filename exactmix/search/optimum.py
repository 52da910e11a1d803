"""The best value of an expression that a hunt finds, certified at the model that gives it."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

from exactmix.certified.enclosure import Enclosure
from exactmix.claims.parameters import Setting, setting_json, setting_text
from exactmix.files import FORMAT
from exactmix.files.models import native
from exactmix.layout import labelled
from exactmix.models.base import Model
from exactmix.samplers.named import ALTERNATING
from exactmix.samplers.sampler import Sampler
from exactmix.search.certify import CertifiedValue
from exactmix.search.plan import Search
from exactmix.search.result import SearchSummary, effort_rows, summary_fields


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Optimum(SearchSummary):
    """What `hunt(maximize=…)` or `hunt(minimize=…)` found.

    `best` encloses the expression at `model` and `parameters`, where the hypotheses are certified. So it
    bounds the supremum below, or the infimum above; another model may do better. It is None if no instance
    was certified.

    >>> em.hunt(maximize="n", size="2x1", budget=50).model.n
    2
    """

    expression: str
    goal: str
    """"maximize" or "minimize"."""
    best: Enclosure | None
    model: Model | None
    parameters: Mapping[str, Setting]
    assume: tuple[str, ...]
    sampler: Sampler

    def to_json(self) -> dict[str, Any]:
        """What `exactmix hunt --maximize --json` prints.

        >>> em.hunt(maximize="n", size="2x1", budget=50).to_json()["best"]
        {'lo': '2', 'hi': '2'}
        """
        return {
            "format": FORMAT,
            self.goal: self.expression,
            "assume": list(self.assume),
            "sampler": self.sampler.name,
            "best": None if self.best is None else self.best.to_json(),
            "model": None if self.model is None else native.to_json(self.model),
            "parameters": {name: setting_json(value) for name, value in self.parameters.items()},
            **{key: getattr(self, key) for key in ("tried", "stopped", "budget", "seed")},
            "coverage": dict(self.coverage),
        }

    def __repr__(self) -> str:
        rows = effort_rows(self)
        if self.best is None:
            headline, rows = "no value could be certified", [*rows, ("hint", self._hint)]
        else:
            extreme, side = ("largest", "higher") if self.goal == "maximize" else ("least", "lower")
            headline = f"the {extreme} value found is {self.best}; other models may go {side}"
            given = ", ".join(f"{name} = {setting_text(value)}" for name, value in self.parameters.items())
            instance = [
                ("model", self.model and repr(self.model)),
                ("with", given),
                *(("assume", each) for each in self.assume),
            ]
            rows = [
                *((label, text) for label, text in instance if text),
                *([] if self.sampler == ALTERNATING else [("sampler", self.sampler.name)]),
                *rows,
            ]
        return labelled(f"{self.expression}: {headline}", rows)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def optimum_of(search: Search, best: CertifiedValue | None) -> Optimum:
    space = search.space
    return Optimum(
        expression=space.claim.id,
        goal="maximize" if space.direction > 0 else "minimize",
        best=None if best is None else best.value,
        model=None if best is None else best.case.model,
        parameters={} if best is None else best.settings,
        assume=tuple(map(str, space.claim.assume)),
        sampler=space.sampler,
        **summary_fields(search),
    )
