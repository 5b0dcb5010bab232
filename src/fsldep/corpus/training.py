"""A store as training sees it: through a vocabulary, and less the held-out sentences."""

import hashlib
from collections.abc import Collection
from functools import cached_property

import numpy as np

from fsldep.core.sentence import concatenate_ranges
from fsldep.core.text import is_alphabetic
from fsldep.core.vocabulary import UNKNOWN, Vocabulary, as_written, normalise
from fsldep.corpus.heldout import hold_out
from fsldep.corpus.store import Store


class TrainingCorpus:
    def __init__(
        self,
        store: Store,
        *,
        min_count: int,
        lowercase: bool,
        heldout_words: int,
        given: Vocabulary | None = None,
        fold: bool = True,
        excluded: Collection[str] = (),
    ) -> None:
        """A `given` vocabulary is kept whole, and only gets the corpus's counts. `excluded`
        words count as unknown, in any letter case."""
        self.store, counted = store, list(zip(store.words, store.counts.tolist(), strict=True))
        banned = {normalise(word, True) for word in excluded}
        out = [normalise(word, True) in banned for word in store.words] if banned else []
        if out:
            counted = [each for each, is_out in zip(counted, out, strict=True) if not is_out]
        self.vocabulary = (
            given.with_counts(store.words, store.counts)
            if given
            else Vocabulary.build(
                counted,
                min_count=min_count,
                lowercase=lowercase,
                stop_words=store.stop_words,
                fold=fold,
            )
        )
        self.rows = self.vocabulary.ids(store.words)  # for each of the store's words
        self.rows[np.flatnonzero(out)] = UNKNOWN
        if not (fold or given):  # as in the first release, whose checkpoints must resume exactly
            keys, lower = self.vocabulary.keys, self.vocabulary.lowercase
            self.rows[[as_written(word, lower) not in keys for word in store.words]] = UNKNOWN
        self.heldout, self._left_out = hold_out(
            store, self.vocabulary, self.rows, heldout_words, is_alphabetic if fold else str.isalpha
        )

    @cached_property
    def fingerprint(self) -> str:
        """Of the text, its words' rows and the sentences that are left out."""
        digest = hashlib.sha256(f"{self.store.fingerprint} {len(self.vocabulary)}".encode())
        for array in (self.store.counts, self.rows, *self._gaps):
            digest.update(array.tobytes())
        return digest.hexdigest()[:20]

    def passages(self, tokens: int) -> np.ndarray:
        """Cut the corpus into runs of about `tokens` tokens: rows of (shard, start, stop)."""
        found = []
        for index, shard in enumerate(self.store.shards):
            cuts = np.searchsorted(shard.starts, np.arange(0, len(shard.tokens), tokens))
            cuts = np.unique(np.append(cuts, len(shard)))
            found.append(np.column_stack([np.full(len(cuts) - 1, index), cuts[:-1], cuts[1:]]))
        return np.concatenate(found)

    def extents(self, passages: np.ndarray) -> np.ndarray:
        """Each passage's first token and its end, counting through all shards: (passages, 2)."""
        found, offset = np.empty((len(passages), 2), np.int64), 0
        for index, shard in enumerate(self.store.shards):
            own = passages[:, 0] == index
            found[own] = shard.starts[passages[own, 1:]].astype(np.int64) + offset
            offset += len(shard.tokens)
        return found

    def runs(self, extents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The starts and the ends of what `read` would give: the extents, cut at each gap."""
        gap_starts, gap_ends = self._gaps
        low, high = gap_starts.searchsorted(extents).T
        inside, passed = concatenate_ranges(low, high - low), np.cumsum(high - low)
        starts = np.insert(gap_ends[inside], passed - (high - low), extents[:, 0])
        return starts, np.insert(gap_starts[inside], passed, extents[:, 1])

    @cached_property
    def _gaps(self) -> np.ndarray:
        """(2, held-out sentences): their extents."""
        rows = [(i, at, at + 1) for i, each in enumerate(self._left_out) for at in each.tolist()]
        return self.extents(np.array(rows, np.int64).reshape(-1, 3)).T.copy()

    def read(self, passages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The passages' tokens as stored, each as one int64, and their sentences' lengths.

        This only copies runs of memory, so that a few processes can keep a GPU busy.
        """
        tokens, lengths = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for index, start, stop in passages.tolist():
            shard, left_out = self.store.shards[index], self._left_out[index]
            low, high = left_out.searchsorted((start, stop))
            for gap in [*left_out[low:high].tolist(), stop]:
                starts = shard.starts[start : gap + 1]
                tokens.append(shard.tokens[starts[0] : starts[-1]].view(np.int64))
                lengths.append(starts[1:] - starts[:-1])
                start = gap + 1
        return np.concatenate(tokens), np.concatenate(lengths)
