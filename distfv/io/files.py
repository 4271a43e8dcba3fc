"""Writing files so that a crash never leaves half of one in place."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distfv.errors import InputError


def scratch_name(path: Path) -> Path:
    """Where a file is written before it is published."""
    return path.with_name(f".{path.name}.part")


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(path: Path) -> None:
    """Put a finished scratch file in its place, at once and for good."""
    with writing(path):
        flush_to_disk(scratch_name(path))
        scratch_name(path).replace(path)
        flush_to_disk(path.parent)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write, a full disk above all, as one that names the file."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error.__cause__ or error
        raise InputError(f"cannot write {path}: {reason}") from error
