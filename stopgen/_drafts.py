"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` only if the block ends well."""
    place = path.resolve()
    try:
        if place.exists() and not place.is_file():  # a device or a pipe must not be replaced
            yield path
            return
        with TemporaryDirectory(".part", ".", place.parent) as folder:
            yield (draft := Path(folder, path.name))
            with draft.open("rb+") as stream:
                os.fsync(stream.fileno())
            if place.exists():
                shutil.copymode(place, draft)
            draft.replace(place)
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from None
