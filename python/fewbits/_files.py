"""Files of state: replaced whole or not at all, and readable by their owner alone."""

import fcntl
import glob
import os
import tempfile
import weakref
from contextlib import closing
from pathlib import Path

type PathLike = str | os.PathLike[str]

_SCRATCH = ".fewbits-scratch"


def as_path(path: PathLike) -> Path:
    """The file's one name, so that neither a link nor a later change of directory makes two."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path, got {path!r}")
    resolved = Path(path).resolve()
    if resolved.is_dir():
        raise ValueError(f"path must name a file, got the directory {resolved}")
    return resolved


def replace(path: PathLike, data: bytes) -> None:
    """When this returns, `data` is on the disk. If it fails, the file is as it was."""
    target = as_path(path)
    descriptor, scratch = tempfile.mkstemp(_SCRATCH, f".{target.name}.", target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(scratch, target)
    finally:
        Path(scratch).unlink(missing_ok=True)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def remove_scratch(target: Path) -> None:
    """Removes what a process left that was killed in `replace`. No other may be in it now."""
    for scratch in target.parent.glob(f".{glob.escape(target.name)}.{'?' * 8}{_SCRATCH}"):
        scratch.unlink()


class LockedFile:
    """A file that one object holds at a time, until it is closed or collected or its process ends.

    The lock is on a second file, `<path>.lock`, because replacing the first would drop it.
    """

    def __init__(self, path: PathLike, *, wait: bool = False) -> None:
        self.path = as_path(path)
        descriptor = os.open(f"{self.path}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        self.close = weakref.finalize(self, _release, descriptor, os.getpid())
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            self.close()
            raise ValueError(f"{self.path} is already open; close its holder first") from None
        remove_scratch(self.path)

    def read(self) -> bytes | None:
        """The contents, or None before the first write."""
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None

    def write(self, data: bytes) -> None:
        if not self.close.alive:
            raise ValueError(f"{self.path} has been closed")
        replace(self.path, data)


def in_turn(path: PathLike) -> closing[LockedFile]:
    """Holds the file for one `with` block, once others have ended theirs."""
    return closing(LockedFile(path, wait=True))


def _release(descriptor: int, owner: int) -> None:
    # A forked child shares the lock: it must not release it, nor keep it after the owner has.
    if os.getpid() == owner:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)
