"""The module that declares each result, in the order of the paper, its supplement and its poster."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from exactmix.claims.claim import Claim

# Each module has a tuple CLAIMS. A repair, a proof line or a sharper form has the id `result/name`.
MODULES = {
    "lemma-1a": "lemma_01",
    "lemma-1b": "lemma_01",
    "lemma-2": "lemma_02",
    "theorem-3": "theorem_03",
    "lemma-4": "lemma_04",
    "corollary-5": "corollary_05",
    "remark-dbm-unrolling": "remarks",
    "corollary-6": "corollary_06",
    "remark-dbm-norms": "remarks",
    "lemma-7": "lemma_07",
    "corollary-8": "corollary_08",
    "remark-softmax-two": "remarks",
    "lemma-10": "lemma_10",
    "theorem-11": "theorem_11",
    "lemma-12a": "lemma_12",
    "lemma-12b": "lemma_12",
    "lemma-12c": "lemma_12",
    "corollary-13a": "corollary_13",
    "corollary-13b": "corollary_13",
    "theorem-14": "theorem_14",
    "theorem-15": "theorem_15",
    "theorem-16": "theorem_16",
    "remark-frobenius-tight": "theorem_16",
    "theorem-17i": "theorem_17",
    "theorem-17ii": "theorem_17",
    "theorem-18": "theorem_18",
    "theorem-19": "theorem_19",
    "lemma-20a": "lemma_20",
    "lemma-20b": "lemma_20",
    "lemma-21": "lemma_21",
    "lemma-22": "lemma_22",
    "poster-lemma": "poster",
    "poster-theorem-1": "poster",
    "poster-theorem-2": "poster",
    "conjecture-spectral": "corollary_05",
}


class Contents(Mapping[str, Claim]):
    """Every claim by its id, each followed by its repairs. A look-up imports only that result's module."""

    def __getitem__(self, name: str) -> Claim:
        return _entries(_result(name))[name]

    def __iter__(self) -> Iterator[str]:
        return (name for result in MODULES for name in _entries(result))

    def __len__(self) -> int:
        return sum(len(_entries(result)) for result in MODULES)


def _result(name: str) -> str:
    return name.partition("/")[0]


@cache
def _entries(result: str) -> dict[str, Claim]:
    """Return the result and every entry about it, by id."""
    declared = import_module(f"{__package__}.{MODULES[result]}").CLAIMS
    about = (claim for claim in declared if _result(claim.id) == result)
    return {each.id: each for claim in about for each in (claim, *claim.repaired())}
