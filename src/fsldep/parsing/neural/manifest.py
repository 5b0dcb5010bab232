"""What can be told of a saved parser without importing PyTorch."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from fsldep.core.files import open_manifest

FORMAT = 1
ROOT = "root"  # the label of a sentence's root


def parser_folder(name: str) -> Path | None:
    """The saved parser in that folder, or in its run's."""
    path = Path(name).expanduser()
    return next(
        (p.resolve() for p in (path, path / "parser") if (p / "parser.json").is_file()), None
    )


def manifest_of(folder: Path) -> AbstractContextManager[dict[str, Any]]:
    return open_manifest(folder, "parser", FORMAT, "Restore it from a copy, or train it again.")
