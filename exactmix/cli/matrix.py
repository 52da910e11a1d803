"""`exactmix matrix`."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from exactmix.cli.app import DONE
from exactmix.cli.common import Common, emit, note, require_output
from exactmix.cli.reading import ModelArgument, Reading, print_notes
from exactmix.errors import InputError
from exactmix.files import FORMAT

_MAX_STATES_FILE_BYTES = 10**8


def matrix(
    model: ModelArgument,
    /,
    *,
    sampler: str = "alternating",
    out: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Write the full transition matrix on joint states, with the states named.

    Args:
        sampler: The sampler, such as glauber, scan or 'tempering(1, 1/2)'.
        out: FILE.csv, FILE.mtx, or FILE.npy with FILE.states.json beside it. Without it, the matrix is
            printed.
    """
    from exactmix.files.writing import Transitions
    from exactmix.samplers.named import sampler_of

    chosen = sampler_of(sampler)
    require_output(out, [".csv", ".mtx", ".npy"], inputs=[model], strict=True)
    if out is not None and out.suffix.lower() == ".npy":
        require_output(out.with_suffix(".states.json"), [".json"], inputs=[model])
    with common.running():
        transitions = Transitions(reading.load(model), chosen)
        record = {"format": FORMAT, "size": len(transitions.states), "states": transitions.states}
        if chosen.name != "alternating":
            record["sampler"] = chosen.name
        if out is not None:
            if out.suffix.lower() == ".npy":
                _check_states_file(out, transitions.states)
            written = record["files"] = [str(path) for path in transitions.write(out)]
            note(f"wrote the {record['size']} × {record['size']} matrix to {' and '.join(written)}")
        elif common.json:
            record["P"] = transitions.floats().tolist()
        else:
            sys.stdout.writelines(transitions.csv_lines())
    print_notes(transitions.notes)
    if common.json:
        emit(record)
    return DONE


def _check_states_file(out: Path, states: list[str]) -> None:
    """Refuse to overwrite a FILE.states.json that may be the user's own, since they did not name it.

    It may be replaced if it lists these very states, or if we wrote it for the matrix that `out` now holds.
    """
    from numpy.lib.format import open_memmap

    beside = out.with_suffix(".states.json")
    if not os.path.lexists(beside):
        return
    with suppress(OSError, ValueError, RecursionError):
        text = (
            beside.read_text("utf-8")
            if beside.is_file() and beside.stat().st_size < _MAX_STATES_FILE_BYTES
            else ""
        )
        old = json.loads(text)
        is_ours = isinstance(old, list) and text == json.dumps(list(map(str, old)), indent=0) + "\n"
        if is_ours and (old == states or (out.is_file() and open_memmap(out, "r").shape == (len(old),) * 2)):
            return
    raise InputError(
        f"the states' names would overwrite {beside}, which was not written with {out.name}; "
        "move it, or give --out another name"
    )
