"""Public data: from FSLDEP_DATA, or else downloaded, pinned by commit and checksum."""

import hashlib
import logging
import tarfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib.resources import files
from pathlib import Path

import pooch
import requests
from requests.adapters import HTTPAdapter
from tqdm import tqdm
from urllib3 import Retry
from urllib3.exceptions import HTTPError

from fsldep.core.files import atomic
from fsldep.corpus.locations import cache_folder, find_supplied, is_offline
from fsldep.errors import FsldepError

_GITHUB = "https://raw.githubusercontent.com"
_ARCHIVES = "https://codeload.github.com"
_ALACARTE = f"{_GITHUB}/NLPrinceton/ALaCarte/abe082f049633cc8dd958945e77bcd90fcda2946"
_FSL_DEP = f"{_GITHUB}/stefipreda/FSL-Dep/97a785dca72a3f505758f8509875facd89e90fbc"
_FORM_CONTEXT = f"{_GITHUB}/timoschick/form-context-model/4e7c3222491b6c09687d58bc0e00c2406952f0e0"
_WIKI = f"{_GITHUB}/jason-feng/wikiVisual/1c0fac92f29f17c1603bfffbe864e0dfdff66897"

URLS = {
    "dn": f"{_ALACARTE}/data-nonces",
    "chimera": f"{_ALACARTE}/data-chimeras",
    "crw": f"{_FSL_DEP}/fsl/datasets/CRW",
    "crw-dev": f"{_FORM_CONTEXT}/crw-dev",
    "similarity": f"{_FSL_DEP}/background_embeddings/testing_data/similarity_datasets",
    "wiki38m": f"{_WIKI}/text",
}
BACKOFF = 1.0  # seconds, which double with each failure
_TRIES, _CONNECTIONS = 5, 4
_MANY = 20  # files, past which an archive is tried first

Entry = tuple[str, str, str]  # a file's local path, its SHA-256, and its path under the URL


class UnavailableError(FsldepError):
    """A data set is neither supplied nor downloadable."""


def checksums(name: str) -> list[Entry]:
    listing = (files("fsldep.corpus") / "checksums" / f"{name}.txt").read_text(encoding="utf-8")
    rows = [line.split() for line in listing.splitlines()]
    return [(row[1], row[0], row[-1]) for row in rows]


def find_local(name: str) -> Path | None:
    """The folder that holds a data set, if that takes no download."""
    return find_supplied(name) or (None if _missing(name) else _downloads(name))


def _downloads(name: str) -> Path:
    return cache_folder() / "downloads" / name


def _missing(name: str) -> list[Entry]:
    # pooch moves a file into place only once its checksum is right.
    return [entry for entry in checksums(name) if not (_downloads(name) / entry[0]).exists()]


def fetch(name: str) -> Path:
    """The folder that holds a data set."""
    if found := find_local(name):
        return found
    missing = _missing(name)
    remedy = f"To supply it, put its files in $FSLDEP_DATA/{name} (see docs/data.md)."
    if is_offline():
        raise UnavailableError(f"FSLDEP_OFFLINE forbids downloading {name}. {remedy}")

    pooch.get_logger().setLevel(logging.WARNING)
    try:
        # The first goes alone, so that a machine with no network finds out at once.
        _download(name, missing[0], connect=1)
        if len(missing) > _MANY:
            with suppress(OSError, EOFError, tarfile.TarError, HTTPError):
                _unpack(name, missing[1:])
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            rest = pool.map(partial(_download, name), missing := _missing(name))
            list(tqdm(rest, f"Downloading {name}", len(missing), unit="file", disable=not missing))
    except (OSError, ValueError, HTTPError) as error:
        raise UnavailableError(f"Could not download {name} ({_cause(error)}). {remedy}") from error
    return _downloads(name)


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError):
        return f"HTTP {error.response.status_code}"
    return "wrong checksum" if "SHA256" in str(error) else type(error).__name__


@contextmanager
def _get(url: str, connect: int = _TRIES) -> Iterator[requests.Response]:
    """Waits longer after each failure, or for as long as a busy server says."""
    busy = [408, 429, 500, 502, 503, 504]
    retry = Retry(
        _TRIES, connect, status_forcelist=busy, backoff_factor=BACKOFF, raise_on_status=False
    )
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=retry))
        with session.get(url, stream=True, timeout=30) as response:
            response.raise_for_status()
            yield response


def _download(name: str, entry: Entry, connect: int = _TRIES) -> None:
    def save(url: str, output: str, _: object) -> None:
        for attempt in range(_TRIES):  # `Retry` does not cover a body that breaks off
            with _get(url, connect) as response, Path(output).open("wb") as file:
                try:
                    return file.writelines(response.iter_content(2**16))
                except requests.RequestException:
                    if attempt + 1 == _TRIES:
                        raise
            time.sleep(BACKOFF * 2**attempt)

    local, checksum, remote = entry
    (target := _downloads(name) / local).parent.mkdir(parents=True, exist_ok=True)
    pooch.retrieve(f"{URLS[name]}/{remote}", checksum, target.name, target.parent, downloader=save)


def _unpack(name: str, entries: list[Entry]) -> None:
    """Take what we can from the commit's archive, which is one request."""
    if not URLS[name].startswith(_GITHUB):
        return
    owner, repository, commit, folder = URLS[name].removeprefix(f"{_GITHUB}/").split("/", 3)
    wanted = {f"{folder}/{remote}": (local, checksum) for local, checksum, remote in entries}
    with (
        _get(f"{_ARCHIVES}/{owner}/{repository}/tar.gz/{commit}") as response,
        tarfile.open(fileobj=response.raw, mode="r|gz") as archive,
        tqdm(desc=f"Downloading {name}", total=len(wanted), unit="file") as bar,
    ):
        for member in archive:
            if member.isfile() and (entry := wanted.pop(member.name.partition("/")[2], None)):
                content = archive.extractfile(member).read()  # type: ignore[union-attr]
                if hashlib.sha256(content).hexdigest() == entry[1]:
                    with atomic(_downloads(name) / entry[0]) as scratch:
                        scratch.write_bytes(content)
                    bar.update()
            if not wanted:
                return
