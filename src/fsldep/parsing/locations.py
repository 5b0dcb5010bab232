"""Tell whether a name stands for a parser on this machine, without importing spaCy or PyTorch."""

import importlib.metadata
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from fsldep.core.files import open_manifest

FORMAT = 1  # of the folder of a parser that fsldep trained
# The English parser that comes with fsldep, as stores and spaces name it. To users it is `fast`,
# unless they have a parser in a folder of that name.
FAST = "fsldep:fast"
FAST_FOLDER = Path(__file__).with_name("fast")
# The parser of other tools' vectors and of corpora that come parsed, unless the user names one.
SPACY_ENGLISH = "en_core_web_sm"


def is_installed(name: str) -> bool:
    """Whether a name is that of an installed spaCy pipeline. The package is not imported."""
    try:
        return bool(importlib.metadata.distribution(name).entry_points.select(group="spacy_models"))
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return False


def find_parser_folder(name: str) -> Path | None:
    """Find a parser that fsldep trained, given its own folder or that of its run."""
    path = Path(name).expanduser()
    for folder in (path, path / "parser"):
        if (folder / "parser.json").is_file():
            return folder.resolve()
    return None


def open_parser_manifest(folder: Path) -> AbstractContextManager[dict[str, Any]]:
    """Open a parser's manifest. A failure to read within the `with` block is reported as damage."""
    return open_manifest(folder, "parser", FORMAT, "Restore it from a copy, or train it again.")
