"""Tell the folders that fsldep wrote from a user's own."""

import re
from pathlib import Path

MARK = ".fsldep"  # an empty file, which is in a run's folder from its first moment
RUN_MANIFEST = "run.json"

# Each manifest with a file that is always beside it, since a user's own file may have its name.
_MANIFESTS = {
    RUN_MANIFEST: MARK,
    "space.json": "vocabulary.json",
    "parser.json": "lexicon.json",
    "store.json": "words.json",
}
_SYSTEM_FILES = re.compile(r"\..*|thumbs\.db|desktop\.ini|__macosx|~\$.*|.*~", re.IGNORECASE)


def is_hidden(name: str) -> bool:
    """Whether a file of this name is hidden, or was left by a file manager or an editor."""
    return bool(_SYSTEM_FILES.fullmatch(name))


def is_run(folder: Path) -> bool:
    """Whether the folder has the manifest of a run or of a sweep."""
    return _has_manifest(folder, RUN_MANIFEST)


def is_ours(folder: Path) -> bool:
    """Whether the folder has the manifest of a run, a space, a parser or a store."""
    return any(_has_manifest(folder, name) for name in _MANIFESTS)


def _has_manifest(folder: Path, name: str) -> bool:
    return (folder / name).is_file() and (folder / _MANIFESTS[name]).is_file()
