"""Say how long some work will take, and show its progress as a bar or as lines in a log."""

import io
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, TextIO, TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)

Part = TypeVar("Part")

_SECONDS_BETWEEN_LINES = 60
_TIMED_SECONDS = 8  # of some work, from which the rest is forecast
_LONG_SECONDS = 60  # shorter work needs no forecast


def is_watched(stream: TextIO | None) -> bool:
    """Whether a stream goes to a terminal or a notebook, which can redraw a line."""
    return stream is not None and (stream.isatty() or "ipykernel" in type(stream).__module__)


def show_progress(*arguments: Any, **options: Any) -> tqdm:
    """Make a tqdm bar. If the output is redirected, it logs a plain line each minute instead."""
    if not is_watched(sys.stderr):
        options |= {
            "file": _LogStream(),
            "delay": _SECONDS_BETWEEN_LINES,
            "mininterval": _SECONDS_BETWEEN_LINES,
            "miniters": 1,  # or tqdm's own thread would write more often
            "ncols": 0,  # the figures alone, with no bar
            "position": 0,
            "leave": False,
        }
    return tqdm(*arguments, **options)


class Forecast:
    """Times the start of some work on this machine, and logs once how long the rest will take.

    Args:
        work: What is being done, such as "Parsing crw".
        advice: A sentence on the faster way, if there is one.
    """

    def __init__(self, work: str, advice: str = "") -> None:
        self.work, self.advice = work, advice
        self._start: tuple[float, float] | None = None  # the time and the share done then
        self._is_made = False

    def update(self, share_done: float) -> None:
        """Note some progress. The time until the first call, which starts things up, is ignored."""
        now = time.perf_counter()
        self._start = self._start or (now, share_done)
        seconds, share = now - self._start[0], share_done - self._start[1]
        if self._is_made or seconds < _TIMED_SECONDS or share <= 0:
            return
        self._is_made = True
        if (left := seconds * (1 - share_done) / share) > _LONG_SECONDS:
            more = f"{left / 3600:.1f} hours" if left > 2 * 3600 else f"{left / 60:.0f} minute(s)"
            log.info("%s", f"{self.work} will take about {more}. {self.advice}".strip())


def track_parts(parts: Iterable[Part], work: str, count: int) -> Iterator[Part]:
    """Yield the `count` parts of some work, with a bar, and with a forecast if it is long."""
    forecast = Forecast(work)
    for done, part in enumerate(show_progress(parts, work, count, leave=False, delay=3), 1):
        yield part
        forecast.update(done / count)


class _LogStream(io.StringIO):
    def write(self, text: str) -> int:
        if text.strip():
            log.info("%s", text.strip())
        return len(text)
