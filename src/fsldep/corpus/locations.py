"""The folders and the switch that the environment sets, and names in the cache."""

import hashlib
import json
import os
from pathlib import Path

from platformdirs import user_cache_path

from fsldep.errors import FsldepError


def cache_folder() -> Path:
    """Where downloads, prepared corpora and benchmark parses go."""
    return Path(os.environ.get("FSLDEP_CACHE") or user_cache_path("fsldep")).expanduser()


def cache_key(description: object) -> str:
    """A name in the cache. Released stores are found by it, so it must never change."""
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:20]


def find_supplied(name: str) -> Path | None:
    """The folder `name` under FSLDEP_DATA, if there is one."""
    if not (setting := os.environ.get("FSLDEP_DATA")):
        return None
    root = Path(setting).expanduser()
    if not root.is_dir():
        raise FsldepError(f"FSLDEP_DATA is {root}, which is not a folder. Correct or unset it.")
    return root / name if (root / name).is_dir() else None


def is_offline() -> bool:
    return os.environ.get("FSLDEP_OFFLINE", "").lower() not in ("", "0", "false", "no")
