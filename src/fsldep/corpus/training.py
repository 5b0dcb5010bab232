"""A store as training sees it: through a vocabulary, and less the held-out sentences."""

import numpy as np

from fsldep.corpus.heldout import hold_out
from fsldep.corpus.store import Store
from fsldep.sentence import TOKEN, spans
from fsldep.vocabulary import UNKNOWN, Vocabulary


class TrainingCorpus:
    def __init__(self, store: Store, *, min_count: int, lowercase: bool, heldout_words: int):
        self.store = store
        self.vocabulary = Vocabulary.build(
            zip(store.words, store.counts.tolist(), strict=True),
            min_count=min_count,
            lowercase=lowercase,
            stop_words=store.stop_words,
        )
        self._rows = self.vocabulary.ids(store.words)
        self.heldout, self._hidden = hold_out(store, self.vocabulary, self._rows, heldout_words)

    def passages(self, tokens: int) -> np.ndarray:
        """Cut the corpus into runs of about `tokens` tokens: rows of (shard, start, stop)."""
        found = []
        for number, shard in enumerate(self.store.shards):
            cuts = np.searchsorted(shard.starts, np.arange(0, len(shard.tokens), tokens))
            cuts = np.unique(np.append(cuts, len(shard)))
            found.append(np.column_stack([np.full(len(cuts) - 1, number), cuts[:-1], cuts[1:]]))
        return np.concatenate(found)

    def read(self, passages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The passages' tokens, with vocabulary rows for words, and which begin a sentence."""
        raw, lengths, hidden = [np.empty(0, np.int64)], [np.zeros(1, np.int64)], []
        sentences = 0
        for number, start, stop in passages.tolist():
            shard, held = self.store.shards[number], self._hidden[number]
            # NumPy copies plain integers many times faster than records.
            raw.append(shard.tokens[shard.starts[start] : shard.starts[stop]].view(np.int64))
            lengths.append(np.diff(shard.starts[start : stop + 1]))
            hidden += (held[(start <= held) & (held < stop)] - start + sentences).tolist()
            sentences += stop - start
        tokens, starts = np.concatenate(raw).view(TOKEN), np.concatenate(lengths).cumsum()
        tokens["word"] = self._rows[tokens["word"]]
        tokens["word"][spans(starts[hidden], np.diff(starts)[hidden])] = UNKNOWN
        first = np.zeros(len(tokens), bool)
        first[starts[:-1]] = True
        return tokens, first
