"""Write files whole or not at all, whatever becomes of the disk or the process."""

import glob
import os
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from io import BufferedRandom
from pathlib import Path

from jbp import interrupts

Contents = bytes | Callable[[BufferedRandom], None]  # or a function that writes them
Stamp = tuple[int, int, int] | None  # changes whenever a file is replaced; None if there is none

ABANDONED_SECONDS = 600
OPEN_FILES = Path("/proc/self/fd")


def write_whole(files: Mapping[Path, Contents], make_way: Callable[[], None] = lambda: None) -> None:
    """Write every file as a draft, and only then put them all in place.

    `make_way` is called just before that. If it raises, or a draft cannot be written, nothing has changed.
    """
    with ExitStack() as cleanup:
        drafts = []
        for path, contents in files.items():
            try:
                drafts.append(draft := _Draft(path))
                cleanup.callback(draft.discard)
                draft.write(contents)
            except OSError as cause:
                failure = type(cause)(f"{path} was not written: {cause.strerror or cause}.")
                failure.errno = cause.errno
                raise failure from None
        with interrupts.held_back():
            for draft in drafts:
                draft.take_name()
            make_way()
            for draft in drafts:
                draft.partial.replace(draft.path)


def stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


class _Draft:
    """A file beside `path`. Where Linux allows, it has no name, so that even a kill leaves nothing behind."""

    def __init__(self, path: Path) -> None:
        _remove_abandoned(path)
        self.path = path
        self.partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:12]}.partial")
        try:
            self.file = os.fdopen(os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
        except AttributeError, OSError:  # another system, or a network's file system
            self.file = self.partial.open("x+b")

    def write(self, contents: Contents) -> None:
        if isinstance(contents, bytes):
            self.file.write(contents)
        else:
            contents(self.file)
        self.file.flush()
        os.fsync(self.file.fileno())

    def take_name(self) -> None:
        """Become the file `partial`, which may then be renamed."""
        if not self.partial.exists():
            try:
                # os.link follows the link to the open file only if given a `src_dir_fd`, which it ignores.
                os.link(OPEN_FILES / str(self.file.fileno()), self.partial, src_dir_fd=self.file.fileno())
            except OSError:
                self.file.seek(0)
                with self.partial.open("xb") as copy:
                    shutil.copyfileobj(self.file, copy)
        self.file.close()
        with suppress(OSError):  # a private file stays private
            shutil.copymode(self.path, self.partial)

    def discard(self) -> None:
        with suppress(OSError):  # closing tries again to write what a full disk refused
            self.file.close()
        self.partial.unlink(missing_ok=True)


def _remove_abandoned(path: Path) -> None:
    """The named drafts of `path` that a killed process left."""
    for partial in path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 12}.partial"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                partial.unlink()
