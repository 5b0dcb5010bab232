"""Write a store part by part, so that a writer which is stopped at any moment can go on.

The work lies beside the store's future folder. Each part has a file there until its shard is
written. A shard counts once it has a record, which names the words and labels that it brought.
"""

import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fsldep.core.files import (
    atomic,
    compute_checksums,
    read_json,
    remove_scratch,
    verify_checksums,
    write_json,
)
from fsldep.core.sentence import Sentences, intern
from fsldep.corpus.store import FORMAT, Store
from fsldep.errors import FsldepError

SHARD_TOKENS = 8_000_000
MAX_LABELS = 1000
MAX_WORDS = 100_000_000


def unfinished(folder: Path) -> Path:
    return folder.with_suffix(".unfinished")


class Writer:
    """Holds no more than one shard in memory. The caller makes sure that it is the only one."""

    def __init__(self, folder: Path, max_tokens: int | None = None, plan: object = None) -> None:
        """Earlier work is kept if it had the same `plan`, which says how parts are cut.

        With no plan, parts get no files, which would need safetensors.
        """
        self.folder, self.max_tokens, self.plan = folder, max_tokens, plan
        self.work = unfinished(folder)
        self.draft = self.work / "store"
        if (self.work / "plan.json").exists() and read_json(self.work / "plan.json") != plan:
            shutil.rmtree(self.work)
        self.draft.mkdir(parents=True, exist_ok=True)
        write_json(self.work / "plan.json", plan)
        remove_scratch(self.work)
        remove_scratch(self.draft)

        self.parts = self.token_count = self._shards = 0
        self.full = False  # whether `max_tokens` has been reached
        self._word_ids: dict[str, int] = {}
        self._label_ids: dict[str, int] = {}
        self._counts = np.zeros(0, np.int64)
        self._checksums: dict[str, int] = {}
        self._tokens: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []
        with suppress(FileNotFoundError, ValueError):  # what is missing or damaged is made again
            while True:
                self._recover_shard()
        self._recorded = len(self._word_ids), len(self._label_ids)
        with suppress(ValueError):
            while not self.full and self._part_file().exists():
                self._take(Sentences.load(self._part_file()))

    def add(self, part: Sentences) -> None:
        if self.plan is not None:
            part.save(self._part_file())
        self._take(part)

    def finish(self, **description: Any) -> Store:
        if sum(map(len, self._tokens)):
            self._write_shard()
        if not self._shards:
            shutil.rmtree(self.work)
            raise FsldepError(
                "The corpus is empty: its files hold no sentence. Check data.path, and that "
                "data.min_words or data.max_tokens does not leave out every line."
            )
        self._save("counts.npy", self._counts)
        write_json(self.draft / "words.json", list(self._word_ids), indent=None)
        sums = self._checksums | compute_checksums(self.draft, ["counts.npy", "words.json"])
        manifest = {"format": FORMAT, "shards": self._shards, "labels": list(self._label_ids)}
        write_json(self.draft / "store.json", manifest | description | {"checksums": sums})
        self.draft.replace(self.folder)
        shutil.rmtree(self.work)
        return Store(self.folder)

    def _part_file(self) -> Path:
        return self.work / f"{self.parts:08}.part"

    def _record_file(self) -> Path:
        return self.work / f"{self._shards:05}.json"

    def _take(self, part: Sentences) -> None:
        if self.max_tokens and (room := self.max_tokens - self.token_count) <= len(part.tokens):
            fitting = np.searchsorted(part.starts[1:], room, side="right")
            part, self.full = part.first(int(fitting)), True
        self._tokens.append(part.renumber(self._word_ids, self._label_ids))
        self._lengths.append(part.lengths)
        self.parts += 1
        self.token_count += len(part.tokens)
        if len(self._label_ids) > MAX_LABELS:
            raise FsldepError(
                f"The corpus is past the limit of {MAX_LABELS} dependency labels. Check that the "
                "eighth column holds DEPREL."
            )
        if len(self._word_ids) > MAX_WORDS:
            raise FsldepError(
                f"The corpus is past the limit of {MAX_WORDS:,} distinct words. Remove what is "
                f"not running text, or set data.max_tokens below {self.token_count}."
            )
        if sum(map(len, self._tokens)) >= SHARD_TOKENS and not self.full:
            self._commit()

    def _commit(self) -> None:
        path, (words, labels) = self._record_file(), self._recorded
        record = {
            "checksums": self._write_shard(),
            "parts": self.parts,
            "words": [*islice(self._word_ids, words, None)],
            "labels": [*islice(self._label_ids, labels, None)],
        }
        write_json(path, record, indent=None)
        self._recorded = len(self._word_ids), len(self._label_ids)
        for file in self.work.glob("*.part"):
            if int(file.stem) < self.parts:
                file.unlink()

    def _write_shard(self) -> dict[str, int]:
        tokens = np.concatenate(self._tokens)
        starts = np.concatenate([np.zeros(1, np.int64), *self._lengths]).cumsum()
        self._tokens, self._lengths = [], []
        names = [f"{self._shards:05}.tokens.npy", f"{self._shards:05}.starts.npy"]
        for name, array in zip(names, (tokens, starts), strict=True):
            self._save(name, array)
        sums = compute_checksums(self.draft, names)
        self._count(tokens, sums)
        return sums

    def _recover_shard(self) -> None:
        record = read_json(self._record_file())
        verify_checksums(self.draft, record["checksums"])
        tokens = np.load(self.draft / f"{self._shards:05}.tokens.npy", mmap_mode="r")
        intern(record["words"], self._word_ids)
        intern(record["labels"], self._label_ids)
        self.parts, self.token_count = record["parts"], self.token_count + len(tokens)
        self._count(tokens, record["checksums"])

    def _count(self, tokens: np.ndarray, sums: dict[str, int]) -> None:
        counts = np.bincount(tokens["word"], minlength=len(self._word_ids))
        counts[: len(self._counts)] += self._counts
        self._counts, self._shards = counts, self._shards + 1
        self._checksums |= sums

    def _save(self, name: str, array: np.ndarray) -> None:
        with atomic(self.draft / name) as scratch, scratch.open("wb") as file:
            # The two steps of `np.save`, which would not say that a full disk is the cause.
            header = np.lib.format.header_data_from_array_1_0(array)
            np.lib.format.write_array_header_1_0(file, header)
            file.write(array.view(np.uint8).data)
