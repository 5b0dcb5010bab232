"""Decide which of a folder's files belong to its corpus."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from fsldep.core.locations import cache_folder
from fsldep.core.ownership import MARK, is_hidden, is_ours
from fsldep.errors import FsldepError
from fsldep.migrations import is_run_without_manifest

log = logging.getLogger(__name__)

_ABOUT_THE_CORPUS = re.compile(
    r"(read_?me|licen[cs]e|copying|contributing|changelog|citation)(\..*)?"
    r"|stats\.xml|eval\.log|(md5|sha\d+)sums(\.txt)?|.*\.(md5|sha\d+)",
    re.IGNORECASE,
)
_NAMES_SHOWN = 6
SET_PATH = "Set data.path to"


def find_files(path: Path, remedy: str = SET_PATH) -> list[Path]:
    """List the file itself, or the corpus's files under a folder. The log names those passed over.

    `remedy` is the start of an error's advice, such as "Give" or "Set data.path to".
    """
    if not path.exists():
        raise FsldepError(f"{path} does not exist. {remedy} a file or a folder of files.")
    if not path.is_dir():
        return [path]
    if is_ours(path) or is_run_without_manifest(path):
        raise FsldepError(f"{path} is a run, a space or a parser. {remedy} a corpus.")
    reasons = dict(_walk(path))
    files = sorted(file for file, reason in reasons.items() if not reason)
    # Hugging Face's `save_to_disk` leaves JSON about a data set beside its Arrow files.
    tables = [file for file in files if file.match("data-*-of-*.arrow")]
    if tables and (path / "dataset_dict.json").exists():
        raise FsldepError(f"{path} holds several splits. {remedy} one, such as {path / 'train'}.")
    if tables and (path / "dataset_info.json").exists():
        files = tables
    read = [str(file.relative_to(path)) for file in files]
    log.info(f"Reading {len(files):,} file(s) in {path}: {_abridge(read)}")
    passed = [f"{each.relative_to(path)} ({reason})" for each, reason in reasons.items() if reason]
    if passed:
        log.info(f"Passing over {_abridge(passed)}")
    if not files:
        raise FsldepError(f"The corpus is empty: {path} holds no file to read. {remedy} another.")
    return files


def _walk(folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield each file or skipped folder, with the reason to pass it over, or "" to read it."""
    entries = sorted(each for each in folder.iterdir() if not is_hidden(each.name))
    parsed = {each.name.partition(".conllu")[0] for each in entries if ".conllu" in each.name}
    for entry in entries:
        if entry.is_dir():
            if (
                is_ours(entry)
                or is_run_without_manifest(entry)
                or (entry / MARK).exists()
                or _is_cache(entry)
            ):
                yield entry, "fsldep wrote it"
            elif entry.is_symlink():
                yield entry, "a link to a folder"
            elif parsed and entry.name == "not-to-release":
                yield entry, "a treebank's working files"
            else:
                yield from _walk(entry)
        elif is_about_a_corpus(entry.name):
            yield entry, "about the corpus"
        elif entry.suffix == ".txt" and entry.stem in parsed:
            yield entry, "its parse is beside it"
        else:
            yield entry, "" if entry.is_file() else "not a file"


def is_about_a_corpus(name: str) -> bool:
    """Whether a file's name is that of a README, a licence, a list of checksums or the like."""
    return bool(_ABOUT_THE_CORPUS.fullmatch(name))


def _is_cache(folder: Path) -> bool:
    return folder.resolve() == cache_folder().resolve()


def _abridge(names: list[str]) -> str:
    """Join the first few names, and say how many more there are."""
    shown = ", ".join(names[:_NAMES_SHOWN])
    if len(names) > _NAMES_SHOWN:
        return f"{shown} and {len(names) - _NAMES_SHOWN:,} more"
    return shown
