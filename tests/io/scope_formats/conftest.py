import pytest

from tdrsim.io.scope_formats.read import read_trace


@pytest.fixture
def read(tmp_path):
    """Each call has a file of its own, since a mapped file cannot be replaced on Windows."""

    def read(contents, suffix="", **options):
        path = tmp_path / f"scope{len(list(tmp_path.iterdir()))}{suffix}"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_trace(path, **options)

    return read
