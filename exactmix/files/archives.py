"""Zip archives, which hold .npz files, workbooks and checkpoints, within the limits."""

import io
import zipfile

from exactmix.errors import InputError
from exactmix.files.costs import require_bytes
from exactmix.files.limits import MAX_ARRAYS, MAX_BYTES, require_at_most
from exactmix.files.source import damaged


def is_archive(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def archive_names(content: bytes) -> list[str]:
    with open_archive(content) as archive:
        return archive.namelist()


def open_archive(content: bytes) -> zipfile.ZipFile:
    """The archive, once all that it declares is known to be within the limits."""
    # The directory of an archive is itself parsed into objects, so it is counted first.
    require_at_most(content.count(b"PK\x01\x02"), MAX_ARRAYS, "files in the archive")
    with damaged("archive"):
        archive = zipfile.ZipFile(io.BytesIO(content))
    unpacked = sum(member.file_size for member in archive.infolist())
    require_at_most(unpacked, MAX_BYTES, "unpacked bytes")
    require_bytes(len(content) + unpacked)
    # zipfile puts no bound on what bzip2 or LZMA unpack in one step.
    if any(
        member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        for member in archive.infolist()
    ):
        raise InputError("the archive is compressed by a method other than deflate. Unpack it first")
    return archive


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more of a member than it declares."""
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size)
