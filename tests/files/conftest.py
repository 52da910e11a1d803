import pytest

from exactmix.errors import InputError, LimitError
from exactmix.files.loading import read
from exactmix.files.options import Options


@pytest.fixture
def saved(tmp_path):
    """Put text or bytes in a file of this name."""

    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def refusal():
    """The message with which a source is refused."""

    def message(source, **options):
        with pytest.raises((InputError, LimitError)) as caught:
            read(source, Options(**options))
        return str(caught.value)

    return message
