"""`exactmix replay`: recompute a witness."""

from exactmix.cli.common import Common, emit, show
from exactmix.cli.exit_codes import DONE, UNDECIDED, VIOLATION
from exactmix.cli.options import Verbatim


def replay(file: Verbatim, /, *, catalogue: str | None = None, common: Common = Common()) -> int:
    """Recompute a witness from its model and claim, by brute force where the model is small.

    Args:
        file: A witness, the JSON of a hunt, or a report.json for all its witnesses. - is standard input.
        catalogue: A TOML file of claims, or the name of an installed catalogue. A witness with one of its ids
            must then have that claim's formulas.
    """
    from exactmix.search import replay as replaying

    with common.running():
        result = replaying.replay(file, catalogue=catalogue)
    if common.json:
        emit(result.to_json())
    else:
        show(result)
    unconfirmed = {each.outcome for each in result.outcomes} - {"violated"}
    if not unconfirmed:
        return DONE
    return UNDECIDED if unconfirmed == {"undecided"} else VIOLATION
