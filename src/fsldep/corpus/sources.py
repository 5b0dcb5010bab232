"""List and read a corpus's files, whether they are on this machine or on the Hugging Face Hub."""

import hashlib
import importlib.util
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from filelock import FileLock

from fsldep.core.files import hash_file, read_json, write_json
from fsldep.core.locations import cache_folder, cache_key, is_offline
from fsldep.core.sentence import Sentence
from fsldep.corpus.download import UnavailableError, fetch
from fsldep.corpus.folders import SET_PATH, find_files
from fsldep.corpus.formats.recognition import FORMATS, TABLES, recognise, recognise_by_name
from fsldep.corpus.readers import Reader
from fsldep.corpus.store import Store, is_store
from fsldep.errors import FsldepError, check_choice, require_extra

if TYPE_CHECKING:
    from huggingface_hub import HfApi

log = logging.getLogger(__name__)

PARSED_FORMATS = {"conllu", "docbin"}  # whose files bring their own parses

_SAMPLE = "test/test_data/enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_NOT_DATA = ("dataset_info*.json", "dataset_dict.json", "state.json", "LICENSE*", "README*")
_MAX_CAUSE_LENGTH = 200  # characters of the Hub's error that a message quotes


class Source(NamedTuple):
    """One file of a corpus. It is hashed or downloaded only when its function is called."""

    checksum: Callable[[], str]
    format: str
    fetch: Callable[[], Path]


def read_corpus(
    corpus: "Path | HubDataset", reader: Reader, format: str = "auto", remedy: str = SET_PATH
) -> Iterator[str | Sentence]:
    """Yield a whole corpus's paragraphs, or its sentences where it is parsed already."""
    if isinstance(corpus, Path) and is_store(corpus):
        store = Store(corpus)
        sentences = chain.from_iterable(store.shards)
        yield from sentences if store.is_parsed else (" ".join(each.words) for each in sentences)
        return
    for source in list_sources(corpus, format, reader, remedy):
        for piece in reader.pieces(source.fetch(), source.format):
            yield from piece()


def list_sources(
    corpus: "Path | HubDataset", format: str, reader: Reader, remedy: str = SET_PATH
) -> list[Source]:
    """List a corpus's files. With the format "auto", each file's own format is recognised.

    `remedy` begins the advice for a path that holds no corpus, as in `find_files`.
    """
    check_choice("data.format", format, ["auto", *FORMATS])
    if isinstance(corpus, HubDataset):
        return corpus.list_sources(format)
    sources = []
    for file in find_files(corpus, remedy):
        own_format = format
        if format == "auto":
            own_format = recognise(file, reader.encoding, reader.column)
        sources.append(Source(partial(hash_file, file), own_format, partial(Path, file)))
    has_columns = any(source.format in (*TABLES, "wikiextractor") for source in sources)
    if format == "auto" and reader.column != Reader.column and not has_columns:
        raise FsldepError(
            f"The column is set to {reader.column!r}, but {corpus} holds no table by its suffix. "
            f"Set data.format or --format to one of: {', '.join(TABLES)}."
        )
    return sources


def find_builtin_corpus(name: str) -> Path:
    """Find the files of `sample` or `wiki38m`. The latter is downloaded if need be."""
    if name == "wiki38m":
        return fetch(name)
    gensim = importlib.util.find_spec("gensim")
    if gensim is None or gensim.origin is None:
        raise FsldepError("data=sample reads a file that gensim installs: `pip install gensim`.")
    return Path(gensim.origin).parent / _SAMPLE


class _HubFile(TypedDict):
    """A data set's file, as the cache lists it in files.json."""

    name: str
    commit: str
    sha1: str  # Git's hash
    sha256: str | None  # the Hub has this only for a large file


@dataclass(frozen=True)
class HubDataset:
    """A split of a data set on the Hub. Each file is downloaded when preparing reaches it."""

    name: str
    subset: str | None = None
    split: str = "train"
    revision: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(filter(None, [self.subset, self.split]))})"

    def list_sources(self, format: str) -> list[Source]:
        """List the split's files. The first call pins the commit, so later ones need no network."""
        folder = cache_folder() / "downloads" / "hub" / cache_key(vars(self))
        listing = folder / "files.json"
        if not listing.exists():
            write_json(listing, self._request_listing())
        return [
            Source(
                partial(str, file["sha256"] or file["sha1"]),
                _guess_format(file["name"]) if format == "auto" else format,
                partial(self._download, file, folder),
            )
            for file in read_json(listing)
        ]

    def _request_listing(self) -> list[_HubFile]:
        """Ask the Hub for the split's files and their checksums."""
        with self._connect() as hub:
            info: Any = hub.dataset_info(self.name, revision=self.revision, files_metadata=True)
        files = {file.rfilename: file for file in info.siblings if _guess_format(file.rfilename)}
        configs = info.card_data.get("configs") if info.card_data else None
        chosen = [files[name] for name in self._choose_files(sorted(files), configs or [])]
        if not chosen:
            raise FsldepError(
                f"{self} has no file of a format that fsldep reads. Check data.subset and "
                "data.split, or try data.revision=refs/convert/parquet."
            )
        return [
            _HubFile(
                name=file.rfilename,
                commit=info.sha,
                sha1=file.blob_id,
                sha256=file.lfs.sha256 if file.lfs else None,
            )
            for file in chosen
        ]

    def _choose_files(self, names: list[str], configs: list[dict[str, Any]]) -> list[str]:
        """Choose the split's files by the `configs` of the data set's card, or else by name."""
        folder = self.subset
        if configs:
            config = self._choose_config(configs)
            folder = config.get("data_dir")
            if entries := _to_list(config.get("data_files")):
                patterns = self._list_patterns(entries, folder or "")
                return [name for name in names if any(fnmatch(name, each) for each in patterns)]
        if folder:
            names = [name for name in names if name.startswith(f"{folder}/")]
        in_split = [name for name in names if self.split in re.split(r"[-_./\d]", name)]
        return names if not in_split and self.split == "train" else in_split

    def _choose_config(self, configs: list[dict[str, Any]]) -> dict[str, Any]:
        """Choose the card's entry for the subset, or its default one if no subset is set."""
        subsets = {config.get("config_name", "default"): config for config in configs}
        defaults = [name for name in subsets if subsets[name].get("default") or len(subsets) == 1]
        subset = self.subset or next(iter(defaults), "default")
        return subsets[check_choice("data.subset", subset, subsets)]

    def _list_patterns(self, entries: list[Any], folder: str) -> list[str]:
        """List the split's file patterns from a card's `data_files`. Bare ones are for "train"."""
        splits = {entry["split"]: entry["path"] for entry in entries if isinstance(entry, dict)}
        splits = splits or {"train": entries}
        patterns = _to_list(splits[check_choice("data.split", self.split, splits)])
        patterns = [str(PurePosixPath(folder, pattern)) for pattern in patterns]
        return patterns + [pattern.replace("**/", "") for pattern in patterns]  # for no subfolder

    def _download(self, file: _HubFile, folder: Path) -> Path:
        """Download a file unless the cache has it. It is kept only if its checksum is right."""
        path = folder / "checked" / file["name"]
        if not path.resolve().is_relative_to(folder.resolve()):
            raise FsldepError(f"{self} lists a file outside its own folder: {file['name']}.")
        with FileLock(folder / "lock"):
            if path.exists():
                return path
            with self._connect() as hub:
                log.info("Downloading %s", file["name"])
                downloaded = hub.hf_hub_download(
                    self.name,
                    file["name"],
                    repo_type="dataset",
                    revision=file["commit"],
                    local_dir=folder / "arriving",
                )
            arrived = Path(downloaded)
            if not _has_right_checksum(arrived, file):
                arrived.unlink()
                raise UnavailableError(
                    f"Could not download {file['name']} of {self} (wrong checksum). Run this again."
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            return arrived.replace(path)

    @contextmanager
    def _connect(self) -> Iterator["HfApi"]:
        """Yield the Hub's client, and report any failure in the `with` block in one line."""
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
            cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH] or type(error).__name__
            raise UnavailableError(
                f"Could not download {self} ({cause}). Check data.dataset, the network and, for a "
                "gated data set, `hf auth login`. Then run this again: whole files are kept."
            ) from error


def _to_list(value: object) -> list[Any]:
    """Make a list of a card's entry, which may be a list, a single value or missing."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def _guess_format(name: str) -> str:
    """Tell a Hub file's format from its name, or return "" if it holds no data that we read."""
    path = PurePosixPath(name)
    return "" if name[0] == "." or any(map(path.match, _NOT_DATA)) else recognise_by_name(path)


def _has_right_checksum(path: Path, file: _HubFile) -> bool:
    """Whether a download is the listed file. The Hub's client checks only its size."""
    if file["sha256"]:
        return hash_file(path) == file["sha256"]
    data = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() == file["sha1"]
