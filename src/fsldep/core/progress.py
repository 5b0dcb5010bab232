"""Show progress as a bar to a person, and as a line now and then in a log."""

import io
import logging
import sys
from typing import Any, TextIO

from tqdm import tqdm

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 60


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


class _LogStream(io.StringIO):
    def write(self, text: str) -> int:
        if text.strip():
            log.info("%s", text.strip())
        return len(text)
