"""`exactmix replay`: recompute a witness."""

from typing import Annotated

from cyclopts import Parameter

from exactmix.cli.app import UNDECIDED
from exactmix.cli.common import Common, emit
from exactmix.errors import safe


def replay(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)], /, *, common: Common = Common()
) -> int:
    """Recompute a witness from its model and claim, by brute force where the model is small.

    Parameters
    ----------
    file
        A witness, the JSON of a hunt, or a report.json for all its witnesses. - is standard input.
    """
    from exactmix.search import replay as replaying

    with common.running():
        result = replaying.replay(file)
    if common.json:
        emit(result.to_json())
    else:
        print(safe(repr(result), keep="\n"))
    unconfirmed = {each.outcome for each in result.outcomes} - {"violated"}
    return UNDECIDED if unconfirmed == {"undecided"} else int(bool(unconfirmed))
