"""Progress and messages, on standard error."""

import logging
import sys
import time
from datetime import timedelta
from typing import Annotated, Any

from typer import Option, Typer
from typer.core import TyperCommand
from typer.main import get_command

from homsearch.report.progress import unit_of

log = logging.getLogger("homsearch")


def _be_quiet(quiet: bool) -> None:
    if quiet:
        log.setLevel(logging.WARNING)


Quiet = Annotated[
    bool, Option("--quiet", callback=_be_quiet, expose_value=False, help="Show only warnings and errors.")
]
_common = Typer(add_completion=False)


@_common.command()
def _common_options(quiet: Quiet = False) -> None:
    """Never run: typer makes options only from a function's parameters."""


class Command(TyperCommand):
    """A command that also takes --quiet."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params += get_command(_common).params


def _clear_line() -> str:
    return "\r\x1b[K" if sys.stderr.isatty() else ""


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        sys.stderr.write(f"{_clear_line()}{prefix}{record.getMessage()}\n")


def prints_to_terminal() -> bool:
    return bool(sys.stdout and sys.stdout.isatty())


class Meter:
    """One stage's progress: a line that is redrawn at a terminal, and added now and then to a log."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.unit = unit_of(stage)
        self.started = self.shown = time.monotonic()
        self.before: int | None = None  # What an earlier, killed run had done.
        # Hits that go to the same terminal would break into the line.
        self.redraw = sys.stderr.isatty() and not (stage == "searching" and prints_to_terminal())

    def __call__(self, done: int, total: int) -> None:
        if not log.isEnabledFor(logging.INFO):
            return
        if self.before is None:
            self.before = done - 1 if self.unit == "steps" else 0
        now = time.monotonic()
        elapsed = now - self.started
        finished = done >= total
        if finished and elapsed < 2 and self.unit != "residues":  # Too short to be worth a line.
            sys.stderr.write(_clear_line())
        elif finished or now - self.shown > (0.25 if self.redraw else 10):
            self.shown = now
            rate = (done - self.before) / max(elapsed, 1e-6)
            seconds = timedelta(seconds=round(elapsed if finished else (total - done) / rate))
            parts = (
                f"{self.stage}: {done:,} of {total:,} {self.unit}",
                f"{rate:,.{0 if rate > 20 else 1}f} {self.unit}/s",
                f"{seconds} {'in all' if finished else 'left'}",
            )
            sys.stderr.write(_clear_line() + ", ".join(parts) + "\n" * (finished or not self.redraw))
        sys.stderr.flush()
