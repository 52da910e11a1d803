"""`exactmix convert`."""

from pathlib import Path

from exactmix.cli.app import DONE
from exactmix.cli.common import Common, note, require_output
from exactmix.cli.reading import ModelArgument, Reading, print_notes
from exactmix.files.options import ModelForm


def convert(
    model: ModelArgument,
    /,
    *,
    to: ModelForm | None = None,
    out: Path | None = None,
    reading: Reading = Reading(),
    common: Common = Common(),
) -> int:
    """Rewrite a model with the same law in other units (Lemma 22), or in another file format.

    What is printed is itself a model file. Its log_constant is ln Z(result) − ln Z(MODEL).

    Args:
        to: ±1 units on a graph, 0/1 units on a graph, or two layers. Without it, the type is kept.
        out: FILE.json, which is exact, or FILE.npz or FILE.uai, which may round.
    """
    from exactmix.files import writing
    from exactmix.files.models import native
    from exactmix.files.writing import in_form

    require_output(out, [".json", ".npz", ".uai"], inputs=[model], strict=True)
    remarks: dict[str, object] = {}
    notes: list[str] = []
    with common.running():
        result = reading.load(model)
        if to is not None:
            result, remarks, notes = in_form(result, to)
        if out is not None:
            notes += writing.write(result, out, remarks)
    print_notes(notes)
    if out is not None:
        note(f"wrote {out}")
    if out is None or common.json:
        print(native.json_text(result, remarks), end="")
    return DONE
