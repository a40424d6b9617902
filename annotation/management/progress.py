"""Progress display for long-running commands that are not jobs."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """Show a spinner, and yield a callback that sets its message.

    SIGTERM raises KeyboardInterrupt meanwhile, so that cleanup code runs.
    """
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Console(stderr=True).status("") as status:
            yield lambda message: status.update(Text(message))
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
