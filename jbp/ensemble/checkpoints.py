"""Save a run as it trains, over no file but its own."""

import time
import warnings

from jbp.backends.hosts import Hosts
from jbp.errors import InputError
from jbp.results.state import EnsembleState
from jbp.results.storage import run_file
from jbp.results.storage.saved_file import Checkpoint, SavedFile


class CheckpointWriter:
    """The first process writes. `source` is the file that the run came from, which it may replace."""

    def __init__(self, checkpoint: Checkpoint, source: SavedFile | None, hosts: Hosts) -> None:
        self.checkpoint = checkpoint
        self.hosts = hosts
        self.last_saved: float | None = None
        self.own_file = SavedFile.of(checkpoint.path)
        # If every process saved that file and loaded it, only the last to do so can vouch for it.
        exists, claim = hosts.tell([self.own_file is not None, repr(self.own_file)])[0]
        if exists and claim not in hosts.tell(repr(source)):
            raise FileExistsError(
                f"{checkpoint.path} exists. Go on from it with `resume=True`, or choose another name."
            )

    def is_due(self) -> bool:
        waited = self.last_saved is None or time.monotonic() - self.last_saved >= self.checkpoint.seconds
        return self.hosts.tell(waited)[0]

    def save(self, ensemble: EnsembleState) -> None:
        """A bad path is refused before any work is done. Later, a failed write must not cost the work."""
        if self.hosts.index == 0:
            try:
                run_file.save(ensemble, self.checkpoint.path, self._make_way)
                self.own_file = SavedFile.of(self.checkpoint.path)
            except (OSError, InputError) as cause:
                if self.last_saved is None:
                    raise
                warnings.warn(f"The checkpoint was not written, and training goes on: {cause}", stacklevel=4)
        self.last_saved = time.monotonic()

    def _make_way(self) -> None:
        path = self.checkpoint.path
        if SavedFile.of(path) not in (None, self.own_file):
            raise FileExistsError(f"Another process has written {path}. Give each run a name of its own.")
        if self.checkpoint.on_save:
            self.checkpoint.on_save()
