"""Reading and writing models, matrices and data.

`loading` is the way in: it recognises a source and hands it to one reader. `writing` is the way out.

    tables/    A matrix as it was written, in a table, an array or Matrix Market; data for a likelihood
    chains/    A Markov chain, from a transition matrix or a list of edges
    models/    A model, from our own JSON and .npz, from other tools' named arrays, or from UAI
    objects    Which of those a JSON value, a set of arrays or another library's object holds
    binary     The arrays in NumPy, safetensors, PyTorch and MATLAB files
    metadata   What headers, comments and settings say about the numbers
    options    What the user says about them
    source     Bytes, text and JSON, within the limits
"""

from exactmix.errors import InputError, quoted

# The "format" of every JSON object that exactmix writes: models, witnesses, reports and `--json`.
FORMAT = 3


def require_format(version: object) -> None:
    """Refuse a file's "format" unless it is this one or an earlier one. MATLAB writes 3 as 3.0."""
    if str(version).removesuffix(".0") not in map(str, range(1, FORMAT + 1)):
        raise InputError(
            f'"format" is {quoted(version)}, but this version of exactmix reads formats 1 to {FORMAT}. '
            "A newer format needs a newer exactmix"
        )
