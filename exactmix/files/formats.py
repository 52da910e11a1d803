"""Which binary format a file is in. Its content decides, and its extension only helps to word a refusal."""

import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from exactmix.errors import InputError
from exactmix.files.archives import is_archive
from exactmix.files.checkpoints import is_checkpoint
from exactmix.files.matlab import is_mat, parse_mat
from exactmix.files.numpy_files import NPY_MAGIC, parse_npy, parse_npz
from exactmix.files.safetensors import is_safetensors, parse_safetensors

_PICKLE = """\
it is a pickle, which can run any code when opened, so exactmix never opens one. If you trust it, open it in \
Python, and save its arrays with numpy.savez("model.npz", W=W, a=a, b=b), where W has a row for \
each visible unit. For a model of scikit-learn:
  exactmix.save(exactmix.load(joblib.load("model.pkl")), "model.npz")"""
_FROM_R = (
    "it is R's own format, which is not read. In R, load() or readRDS() it, and then "
    'write.csv(P, "P.csv"); for a markovchain object, P is its @transitionMatrix'
)
_BY_SUFFIX = dict.fromkeys((".pkl", ".pickle", ".joblib"), _PICKLE) | dict.fromkeys(
    (".rda", ".rdata", ".rds"), _FROM_R
)
_BINARY = (".npy", ".npz", ".mat", ".safetensors", ".pt", ".pth", ".ckpt")
_R_MAGIC = rb"RD[XAB][23]\n|X\n\0\0\0[\x02\x03]"
_NOT_READ = (
    (rb"\x80[\x02-\x05]", _PICKLE),
    (_R_MAGIC, _FROM_R),
    (rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", "it is compressed. Unpack it first"),
    (rb"\xd0\xcf\x11\xe0", "it is an old or encrypted spreadsheet. Save the sheet as .xlsx or CSV"),
    (rb"# Created by Octave", "Octave's text format is not read. In Octave: save('-v7', 'model.mat')"),
    (rb"version https://git-lfs", "it is a Git LFS pointer. Fetch the real file with `git lfs pull`"),
    (
        rb"\x89HDF",
        "HDF5 is not read. Take all the arrays out with h5py, and save them with numpy.savez "
        "under the same names",
    ),
)


def parse_binary(content: bytes, suffix: str, for_a_checkpoint: str) -> Mapping[str, Any] | None:
    """The arrays in `content`, by name, or None if it is text. A format without names gives `matrix`.

    A PyTorch checkpoint is never opened here, and `for_a_checkpoint` says what to do with one.
    """
    if is_checkpoint(content):
        raise InputError(f"it is a PyTorch checkpoint. {for_a_checkpoint}")
    if content.startswith(NPY_MAGIC):
        return {"matrix": parse_npy(content)}
    if is_archive(content):
        return parse_npz(content)
    if is_safetensors(content):
        return parse_safetensors(content)
    if is_mat(content):
        return parse_mat(content)
    with suppress(zlib.error):
        if re.match(_R_MAGIC, zlib.decompressobj(wbits=31).decompress(content[:1000], 8)):
            raise InputError(_FROM_R)
    if suffix in _BY_SUFFIX and not content.startswith(b"version "):
        raise InputError(_BY_SUFFIX[suffix])
    for magic, advice in _NOT_READ:
        if re.match(magic, content):
            raise InputError(advice)
    if suffix in _BINARY:
        raise InputError(f"it does not begin as a {suffix} file does. Is it cut short, or misnamed?")
    return None
