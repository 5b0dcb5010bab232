"""Data sets on the Hugging Face Hub. A file is downloaded when preparing reaches it."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from fsldep.core.files import read_json, write_json
from fsldep.corpus.download import UnavailableError
from fsldep.corpus.formats.recognition import named_format
from fsldep.corpus.locations import cache_folder, cache_key, is_offline
from fsldep.corpus.sources import Source, sha256
from fsldep.errors import FsldepError, check_choice, require_extra

log = logging.getLogger(__name__)

_NOT_DATA = ("dataset_info*.json", "dataset_dict.json", "state.json", "LICENSE*", "README*")


@dataclass(frozen=True)
class HubDataset:
    name: str
    subset: str | None = None
    split: str = "train"
    revision: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(filter(None, [self.subset, self.split]))})"

    def sources(self, format: str) -> list[Source]:
        """The first use pins the commit, so that later ones need no network and agree."""
        folder = cache_folder() / "downloads" / "hub" / cache_key(vars(self))
        if not (listing := folder / "files.json").exists():
            write_json(listing, self._listing())
        return [
            Source(
                partial(str, file["sha256"] or file["sha1"]),
                _format(file["name"]) if format == "auto" else format,
                partial(self._download, file, folder),
            )
            for file in read_json(listing)
        ]

    def _listing(self) -> list[dict[str, Any]]:
        with self._hub() as hub:
            info = hub.dataset_info(self.name, revision=self.revision, files_metadata=True)
        files = {file.rfilename: file for file in info.siblings if _format(file.rfilename)}
        configs = info.card_data.get("configs") if info.card_data else None
        if not (chosen := self._choose(sorted(files), configs or [])):
            raise FsldepError(
                f"{self} has no file of a format that fsldep reads. Check data.subset and "
                "data.split, or try data.revision=refs/convert/parquet."
            )
        return [
            {"name": name, "commit": info.sha, "sha1": file.blob_id}
            | {"sha256": file.lfs.sha256 if file.lfs else None}
            for name in chosen
            for file in [files[name]]
        ]

    def _choose(self, names: list[str], configs: list[dict[str, Any]]) -> list[str]:
        """By the `configs` of the data set's card or, failing those, by the files' names."""
        folder = self.subset
        if subsets := {each.get("config_name", "default"): each for each in configs}:
            marked = [n for n, c in subsets.items() if c.get("default") or len(subsets) == 1]
            subset = self.subset or next(iter(marked), "default")
            config = subsets[check_choice("data.subset", subset, subsets)]
            folder = config.get("data_dir")
            if entries := _listed(config.get("data_files")):
                splits = {e["split"]: e["path"] for e in entries if isinstance(e, dict)}
                splits = splits or {"train": entries}
                patterns = _listed(splits[check_choice("data.split", self.split, splits)])
                globs = [str(PurePosixPath(folder or "", pattern)) for pattern in patterns]
                globs += [glob.replace("**/", "") for glob in globs]
                return [name for name in names if any(fnmatch(name, glob) for glob in globs)]
        names = [name for name in names if not folder or name.startswith(f"{folder}/")]
        in_split = [name for name in names if self.split in re.split(r"[-_./\d]", name)]
        return in_split or (names if self.split == "train" else [])

    def _download(self, file: dict[str, Any], folder: Path) -> Path:
        path = folder / "checked" / file["name"]
        if not path.resolve().is_relative_to(folder.resolve()):
            raise FsldepError(f"{self} lists a file outside its own folder: {file['name']}.")
        with FileLock(folder / "lock"):
            if path.exists():
                return path
            with self._hub() as hub:
                log.info("Downloading %s", file["name"])
                where = {"revision": file["commit"], "local_dir": folder / "arriving"}
                arrived = Path(
                    hub.hf_hub_download(self.name, file["name"], repo_type="dataset", **where)
                )
            if not _matches(arrived, file):
                arrived.unlink()
                raise UnavailableError(
                    f"Could not download {file['name']} of {self} (wrong checksum). Run this again."
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            return arrived.replace(path)

    @contextmanager
    def _hub(self) -> Iterator[Any]:
        if is_offline():
            raise UnavailableError(
                f"FSLDEP_OFFLINE forbids downloading {self}. Run `fsldep prepare` with the same "
                "settings and FSLDEP_CACHE on a machine with a network."
            )
        with require_extra("hub", "data.dataset"):
            from huggingface_hub import HfApi
        try:
            yield HfApi()
        except Exception as error:  # its releases raise the errors of different HTTP libraries
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise UnavailableError(
                f"Could not download {self} ({cause}). Check data.dataset, the network and, for a "
                "gated data set, `hf auth login`. Then run this again: whole files are kept."
            ) from error


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _format(name: str) -> str:
    path = PurePosixPath(name)
    return "" if name[0] == "." or any(map(path.match, _NOT_DATA)) else named_format(path)


def _matches(path: Path, file: dict[str, Any]) -> bool:
    """The Hub knows a large file by its SHA-256, and a small one by Git's hash."""
    if file["sha256"]:
        return sha256(path) == file["sha256"]
    data = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() == file["sha1"]
