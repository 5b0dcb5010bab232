"""Find public data sets in FSLDEP_DATA, or else download them, pinned by commit and checksum."""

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
from typing import NamedTuple

import pooch
import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError

from fsldep.core.files import atomic
from fsldep.core.locations import cache_folder, find_supplied, is_offline
from fsldep.core.progress import show_progress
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
_TRIES = 5
_CONNECTIONS = 4
_TIMEOUT = 30  # seconds
_CHUNK_BYTES = 2**16
_BUSY_STATUSES = [408, 429, 500, 502, 503, 504]
_MANY_FILES = 20  # past which the repository's archive is tried first


class DataFile(NamedTuple):
    """One file of a public data set."""

    local: str  # its path within the data set's folder
    sha256: str
    remote: str  # its path under the data set's URL


class UnavailableError(FsldepError):
    """A data set is neither supplied nor downloadable."""


def list_data_files(name: str) -> list[DataFile]:
    """List a data set's files from checksums/NAME.txt.

    A line there has a checksum, a local path and, where that differs, the remote path.
    """
    listing = (files("fsldep.corpus") / "checksums" / f"{name}.txt").read_text(encoding="utf-8")
    rows = [line.split() for line in listing.splitlines()]
    return [DataFile(local=row[1], sha256=row[0], remote=row[-1]) for row in rows]


def find_local(name: str) -> Path | None:
    """Find the folder that holds a data set, if that takes no download."""
    if supplied := find_supplied(name):
        return supplied
    return None if _list_missing(name) else _download_folder(name)


def _download_folder(name: str) -> Path:
    return cache_folder() / "downloads" / name


def _list_missing(name: str) -> list[DataFile]:
    """List the files that the cache lacks. A file gets there only once its checksum is right."""
    folder = _download_folder(name)
    return [file for file in list_data_files(name) if not (folder / file.local).exists()]


def fetch(name: str) -> Path:
    """Return the folder that holds a data set, after downloading any files that are missing."""
    if found := find_local(name):
        return found
    missing = _list_missing(name)
    remedy = f"To supply it, put its files in $FSLDEP_DATA/{name} (see docs/data.md)."
    if is_offline():
        raise UnavailableError(f"FSLDEP_OFFLINE forbids downloading {name}. {remedy}")

    pooch.get_logger().setLevel(logging.WARNING)
    try:
        # The first goes alone, so that a machine with no network finds out at once.
        _download(name, missing[0], connect_retries=1)
        if len(missing) > _MANY_FILES:
            with suppress(OSError, EOFError, tarfile.TarError, HTTPError):
                _extract_from_archive(name, missing[1:])
        missing = _list_missing(name)
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            done = pool.map(partial(_download, name), missing)
            list(
                show_progress(
                    done, f"Downloading {name}", len(missing), unit="file", disable=not missing
                )
            )
    except (OSError, ValueError, HTTPError) as error:
        cause = _describe_failure(error)
        raise UnavailableError(f"Could not download {name} ({cause}). {remedy}") from error
    return _download_folder(name)


def _describe_failure(error: Exception) -> str:
    if isinstance(error, requests.HTTPError):
        return f"HTTP {error.response.status_code}"
    return "wrong checksum" if "SHA256" in str(error) else type(error).__name__


@contextmanager
def _request(url: str, connect_retries: int = _TRIES) -> Iterator[requests.Response]:
    """Yield a URL's response. Each retry waits longer, or for as long as a busy server asks."""
    retry = Retry(
        total=_TRIES,
        connect=connect_retries,
        status_forcelist=_BUSY_STATUSES,
        backoff_factor=BACKOFF,
        raise_on_status=False,
    )
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=retry))
        with session.get(url, stream=True, timeout=_TIMEOUT) as response:
            response.raise_for_status()
            yield response


def _download(name: str, file: DataFile, connect_retries: int = _TRIES) -> None:
    """Download one file of a data set. pooch checks it, and then moves it into place."""

    def save(url: str, output: str, _: object) -> None:
        for attempt in range(_TRIES):  # `Retry` does not cover a body that breaks off
            with _request(url, connect_retries) as response, Path(output).open("wb") as written:
                try:
                    return written.writelines(response.iter_content(_CHUNK_BYTES))
                except requests.RequestException:
                    if attempt + 1 == _TRIES:
                        raise
            time.sleep(BACKOFF * 2**attempt)

    path = _download_folder(name) / file.local
    path.parent.mkdir(parents=True, exist_ok=True)
    url = f"{URLS[name]}/{file.remote}"
    pooch.retrieve(url, file.sha256, path.name, path.parent, downloader=save)


def _extract_from_archive(name: str, missing: list[DataFile]) -> None:
    """Take what we can of the missing files from the commit's archive, which is one request.

    The archive is of the whole repository, so it is streamed and left once the files are found.
    `pooch.Untar` would need all of it on disk, and would not check the files that it unpacks.
    """
    if not URLS[name].startswith(_GITHUB):
        return
    owner, repository, commit, folder = URLS[name].removeprefix(f"{_GITHUB}/").split("/", 3)
    wanted = {f"{folder}/{file.remote}": file for file in missing}
    with (
        _request(f"{_ARCHIVES}/{owner}/{repository}/tar.gz/{commit}") as response,
        tarfile.open(fileobj=response.raw, mode="r|gz") as archive,
        show_progress(desc=f"Downloading {name}", total=len(wanted), unit="file") as bar,
    ):
        for member in archive:
            path_in_repository = member.name.partition("/")[2]
            if member.isfile() and path_in_repository in wanted:
                file = wanted.pop(path_in_repository)
                content = archive.extractfile(member).read()  # type: ignore[union-attr]
                if hashlib.sha256(content).hexdigest() == file.sha256:
                    with atomic(_download_folder(name) / file.local) as scratch:
                        scratch.write_bytes(content)
                    bar.update()
            if not wanted:
                return
