"""A progress bar for long calls in a terminal or a notebook."""

import sys
import threading
from typing import Any

from tqdm import tqdm

DELAY_SECONDS = 1.0  # a quicker call shows no bar


class _ProgressBar(tqdm):
    """A bar for one process. The default lock, which spans processes, starts a helper process."""


_ProgressBar.set_lock(threading.RLock())


def create_progress_bar(description: str, total: float, **options: Any) -> tqdm:
    """Return a bar on stderr, which stays hidden if stderr is redirected to a file or a pipe."""
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    options = {"delay": DELAY_SECONDS, "disable": not is_interactive} | options
    return _ProgressBar(desc=description, total=total, **options)
