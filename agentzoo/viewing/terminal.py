"""Tables and progress bars. Rich is imported only when there is a terminal to draw on."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any


def printable(text: Any) -> str:
    """Text from a file or a plugin, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(text))


def figure(value: float | None) -> str:
    return "none" if value is None else f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Columns in line; on a terminal, the last one wraps."""
    cells = [[printable(cell) for cell in row] for row in ([headings] if headings else []) + list(rows)]
    if not cells:
        return
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    indent = sum(widths[:-1]) + 2 * (len(widths) - 1)
    room = 0
    if sys.stdout.isatty():
        import shutil

        room = shutil.get_terminal_size().columns - indent
    for number, (*first, last) in enumerate(cells):
        if 20 <= room < len(last):
            import textwrap

            last = ("\n" + " " * indent).join(textwrap.wrap(last, room, break_on_hyphens=False, break_long_words=False))
        line = "  ".join([*(cell.ljust(width) for cell, width in zip(first, widths, strict=False)), last]).rstrip()
        print(f"\x1b[1m{line}\x1b[0m" if room and headings and number == 0 else line)


@contextlib.contextmanager
def progress_bar(label: str, enabled: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yields a function of the share done and a status text. It draws only if standard error is a terminal."""
    if not (enabled and sys.stderr.isatty()):
        yield lambda share, status: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        *(TextColumn("{task.description}", markup=False), BarColumn(bar_width=14), TaskProgressColumn()),
        *(TimeElapsedColumn(), TextColumn("{task.fields[status]}", markup=False)),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=None, status="")
        yield lambda share, status: progress.update(task, total=1, completed=share, status=status)
