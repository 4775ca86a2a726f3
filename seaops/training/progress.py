"""Progress bars, on standard error."""

import os
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.progress import Progress


def progress[Item](items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterates over `items`, with a bar where standard error is a terminal. Under torchrun, one process shows it."""
    console = Console(stderr=True)
    if not console.is_terminal or os.environ.get("RANK", "0") != "0":
        yield from items
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, description=description)
