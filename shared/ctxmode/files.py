"""Writing a file whole or not at all, readable by its owner only."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """Where the system can, the file has no name until it is whole, so a kill leaves nothing."""
    temporary = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    nameless = _nameless(target.parent)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        with open(os.open(temporary, flags, 0o600) if nameless is None else nameless, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                # With a descriptor, Python asks for the link to be followed.
                os.link(f"/proc/self/fd/{nameless}", temporary, src_dir_fd=nameless)
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _nameless(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
    return None
