"""The lines of one printed proof, numbered in the order in which they are declared."""

from typing import Any, Literal

from exactmix.claims.claim import Claim, Source
from exactmix.claims.expressions import Comparison


class Proof:
    """Each line is a claim. It inherits `shared`, such as the instances, unless it gives its own."""

    def __init__(
        self, of: str, label: str, document: Literal["paper", "supplement", "poster"], **shared: Any
    ) -> None:
        self.of, self.label, self.document, self.shared = of, label, document, shared
        self.claims: list[Claim] = []
        self._lines = 0

    def line(self, page: int | None, title: str, statement: str, *conclude: Comparison, **own: Any) -> None:
        self._lines += 1
        self._add(f"step-{self._lines}", page, title, statement, conclude, self.shared | own)

    def scalar(self, page: int, title: str, statement: str, *conclude: Comparison, **own: Any) -> None:
        """The fact about real numbers under the last line, which a machine can prove."""
        self._add(f"step-{self._lines}-scalar", page, title, statement, conclude, own)

    def _add(
        self,
        name: str,
        page: int | None,
        title: str,
        statement: str,
        conclude: tuple[Comparison, ...],
        options: dict[str, Any],
    ) -> None:
        source = Source(f"Proof of {self.label}", page, self.document)
        self.claims.append(
            Claim(
                id=f"{self.of}/{name}",
                kind="step",
                of=self.of,
                source=source,
                title=title,
                statement=statement,
                conclude=conclude,
                **options,
            )
        )
