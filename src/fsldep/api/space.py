"""`fsldep.Space` and `fsldep.load`: what a user can do with word vectors."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, Unpack

import numpy as np

from fsldep.analysis.settings import ChangeOptions, CompareOptions, document_options
from fsldep.core.locations import check_new_folder
from fsldep.core.sentence import Sentence, list_directed_labels
from fsldep.core.settings import Count, Natural, Probability, check_value
from fsldep.core.vocabulary import UNKNOWN
from fsldep.corpus.readers import Reader, read_parsed_sentences
from fsldep.corpus.sources import read_corpus
from fsldep.errors import check_choice
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.registry import prepare_method
from fsldep.inference.extend import extend_space
from fsldep.inference.harvest import collect_sentences
from fsldep.inference.infer import infer_all
from fsldep.inference.result import Result, join_harvest
from fsldep.report.words import WordMap, map_words
from fsldep.space import VectorSpace, save
from fsldep.space.formats.export import export
from fsldep.space.formats.load import open_space
from fsldep.uses.finding import Use
from fsldep.uses.inflections import check_lemmas
from fsldep.uses.requests import Request

if TYPE_CHECKING:
    import pandas as pd
    from lightning import Trainer
    from spacy.tokens import Doc, Span

    from fsldep.corpus.training import TrainingCorpus

AnyPath = str | PathLike[str]
Words = str | Sequence[str] | None
Method = str | FewShotMethod | None
Text: TypeAlias = "str | Use | Sentence | Doc | Span"
Texts: TypeAlias = "Text | Iterable[Text]"


class Space(VectorSpace):
    """Word vectors, among which new words can be placed.

    All its data is a `VectorSpace`'s. It adds the methods that need the packages above `space/`.
    """

    @classmethod
    def of(cls, space: VectorSpace) -> Self:
        """Give these methods to what a model's `space()` returned. Both share the same arrays."""
        shared = object.__new__(cls)
        vars(shared).update(vars(space))
        vars(shared).pop("trained", None)  # which is cached, and would lack the methods
        return shared

    def infer(
        self,
        word: str,
        sentences: Texts = (),
        method: Method = None,
        *,
        inflections: bool = False,
        model: str | None = None,
    ) -> Result:
        """Infer a vector for a word or a phrase, or raise FsldepError if it can have none.

        Args:
            word: It is found in any letter case. In a sentence, ___ may stand for it.
            sentences: Texts, `Use`s, spaCy Docs or Spans, or what `read_conllu` gave; or just one.
            method: A name, or a method that you have made. The default is the space's best.
            inflections: Whether its other forms count too, as "cells" does for "cell".
            model: A masked language model, by its name on the Hugging Face Hub or its folder. The
                default method is then `substitutes`.
        """
        words = [(word, sentences)]
        (result,) = self.infer_many(words, method, inflections=inflections, model=model)
        result.require_vector()
        return result

    def infer_many(
        self,
        words: Mapping[str, Texts] | Iterable[tuple[str, Texts] | Request],
        method: Method = None,
        *,
        inflections: bool = False,
        model: str | None = None,
    ) -> list[Result]:
        """Infer many words at once. One that fails has a status that says why, and no vector.

        Args:
            words: A dictionary from words to their sentences, or such pairs.
            method: As for `infer`.
            inflections: As for `infer`.
            model: As for `infer`.
        """
        pairs = words.items() if isinstance(words, Mapping) else words
        requests = [Request(*pair) for pair in pairs]
        chosen = prepare_method(self, method, model)
        return list(infer_all(self, requests, chosen, inflections=inflections))

    def harvest(
        self,
        corpus: AnyPath,
        words: Iterable[str] | None = None,
        *,
        min_count: int = 5,
        max_sentences: int = 32,
        method: Method = None,
        encoding: str = "utf-8",
        format: str = "auto",
        column: str = "text",
        sheet: str | None = None,
        workers: int | None = 1,
        phrases: bool = False,
        inflections: bool = False,
        min_confidence: float = 0,
        model: str | None = None,
    ) -> list[Result]:
        """Infer words from their sentences in a corpus.

        Unless they are listed, the most confident come first. The corpus's known words correct the
        vectors, where that helps, and calibrate the confidence.

        Args:
            corpus: A file or a folder.
            words: Words or phrases. The default is every word that the space lacks.
            min_count: How often such an unknown word must occur.
            max_sentences: The size of the random sample of each word's sentences.
            method: As for `infer`.
            encoding: The encoding of the corpus's files.
            format: Their format, as for `data.format`.
            column: A table's column of texts, by its heading or, if it has none, its number.
            sheet: A workbook's sheet. The default is the one that has that column.
            workers: The number of processes that parse. None takes one for each core.
            phrases: Also find the corpus's phrases of two to four words, such as "bone marrow".
            inflections: Whether the other forms of listed words and of phrases count too.
            min_confidence: Leave out the words that got a vector with less than this.
            model: As for `infer`.
        """
        chosen = prepare_method(self, method, model)
        min_confidence = check_value("min_confidence", min_confidence, Probability)
        workers = check_value("workers", workers, Count | None)
        if inflections:
            check_lemmas(self.language)
        reader = Reader(encoding, column=str(column), sheet=sheet)
        requests, known = collect_sentences(
            self,
            chosen,
            read_corpus(Path(corpus).expanduser(), reader, format, remedy="Give"),
            [words] if isinstance(words, str) else words,
            min_count=check_value("min_count", min_count, Count),
            max_sentences=check_value("max_sentences", max_sentences, Count),
            phrases=phrases,
            inflections=inflections,
        )
        if not requests:
            return []
        results = list(
            infer_all(self, requests, chosen, workers, inflections=inflections, known=known)
        )
        if min_confidence:  # otherwise a confidence is computed only when it is read
            results = [r for r in results if r.vector is None or r.confidence >= min_confidence]
        rows = self.vocabulary.ids(each.word for each in results)
        new = [each for each, row in zip(results, rows, strict=True) if row == UNKNOWN]
        results = join_harvest(results, partial(self.extended, new))
        if words is None:
            results.sort(key=lambda result: -result.confidence)
        return results

    def extended(self, results: Result | Iterable[Result], *, replace: bool = False) -> Self:
        """Make a copy with each new word in `results` that got a vector.

        Args:
            results: What `infer`, `infer_many` or `harvest` gave.
            replace: Whether known words get their new vectors too. Otherwise they keep theirs.
        """
        return extend_space(self, _list_results(results), replace=replace)

    def map(self, results: Result | Iterable[Result], neighbours: int = 6) -> WordMap:
        """Draw new words among their neighbours. A notebook shows the map, or you can `save` it.

        Args:
            results: Up to 30 of what `infer`, `infer_many` or `harvest` gave.
            neighbours: How many to draw for each.
        """
        return map_words(_list_results(results), check_value("neighbours", neighbours, Count))

    def fit(
        self,
        corpus: "AnyPath | TrainingCorpus",
        method: str | FewShotMethod = "dep_alacarte",
        *,
        trainer: "Trainer | None" = None,
        seed: int = 0,
        encoding: str = "utf-8",
        format: str = "auto",
        column: str = "text",
        sheet: str | None = None,
    ) -> Self:
        """Fit a learned method on a corpus, and return a copy of the space that holds it.

        It prints a held-out score from before and after, and the method becomes the default only
        if it has gained. Nothing is written until you `save` the copy.

        Args:
            corpus: A file, a folder, or what `fsldep.prepare` gave.
            method: A learned method's name, or one that you have made.
            trainer: A new `lightning.Trainer` with one device, if you want your own.
            seed: It sets the network's first weights and the order of its examples.
            encoding: As for `harvest`.
            format: As for `harvest`.
            column: As for `harvest`.
            sheet: As for `harvest`.
        """
        from fsldep.runtime import fitting  # only now, as inference needs no Lightning

        reading = {"encoding": encoding, "format": format, "column": str(column), "sheet": sheet}
        return fitting.fit_method(
            self, corpus, method, trainer, check_value("seed", seed, Natural), reading
        )

    @document_options(CompareOptions)
    def compare(
        self,
        table: "AnyPath | pd.DataFrame",
        words: Words = None,
        *,
        formula: str,
        **options: Unpack[CompareOptions],
    ) -> "pd.DataFrame":
        """Test whether words' uses go with covariates, such as the speaker's party.

        It returns a DataFrame with a row for each word and term. Its `attrs` have the `findings`
        and the `design` in sentences, and each group's words and quotations in `groups`.

        Args:
            table: A file or a pandas DataFrame, with a column of texts.
            words: Words or phrases. With none, each whole text is the unit, unless the columns
                `word`, `start` and `end` mark each row's use.
            formula: The covariates, as in "party * gender + age". It is run as your own code.
        """
        from fsldep.analysis.compare import compare  # only now, as pandas is slow to import

        return compare(self, table, words, formula, options)

    @document_options(ChangeOptions)
    def change(
        self,
        table: "AnyPath | pd.DataFrame",
        words: Words = None,
        *,
        by: str,
        **options: Unpack[ChangeOptions],
    ) -> "pd.DataFrame":
        """Rank words by how much their use differs between periods.

        It returns a DataFrame in that order, whose `attrs` are as for `compare`. They also hold the
        leading words' `senses`, each with its name, its shares of the periods, and examples.

        Args:
            table: A file or a pandas DataFrame, with a column of texts.
            words: The default is those that the table marks, or else all frequent ones.
            by: The column of periods, or of corpora.
        """
        from fsldep.analysis.change import change  # only now, as pandas is slow to import

        return change(self, table, words, by, options)

    def save(self, folder: AnyPath) -> None:
        """Write the space and its fitted methods to `folder`, which must be new or empty."""
        save(self, check_new_folder(folder))

    def export(
        self,
        path: AnyPath,
        format: str | None = None,
        *,
        overwrite: bool = False,
        pipeline: AnyPath | None = None,
    ) -> int:
        """Write the vectors for another tool. Returns the number of keys that got one.

        Args:
            path: The new file, or for spaCy the new folder.
            format: `text`, `binary`, `gensim` or `spacy`. By default the suffix decides.
            overwrite: Whether an existing file may be replaced.
            pipeline: For spaCy, the pipeline to extend. The default is the one that the vectors
                came from, or else a blank one.
        """
        base = None if pipeline is None else str(pipeline)
        return export(self, Path(path).expanduser(), format, overwrite=overwrite, pipeline=base)

    def dependents(self, word: str, label: str, count: int = 10) -> list[tuple[str, float]]:
        """Find the words that the dependency matrices expect under a word, with Eq. 2's score.

        Args:
            word: One that the space knows.
            label: A dependency label, such as dobj. For a word's heads, put ^-1 after it.
            count: How many words to give.
        """
        prepare_method(self, "dm_additive")  # which refuses a space without matrices
        assert self.matrices is not None
        vector = self.vectors[self.row(word)]
        labels = list_directed_labels(self.labels)
        matrix = self.matrices[labels.index(check_choice("label", label, labels))]
        trained = self.trained
        contexts = trained.vectors if trained.context_vectors is None else trained.context_vectors
        if self.whitening:  # the matrices were trained on the vectors as they were before that
            vector = self.whitening.undo(vector)
            if trained.context_vectors is None:
                contexts = self.whitening.undo(contexts)
        scores = contexts @ (vector @ matrix)
        best = np.argsort(-scores, kind="stable")[: check_value("count", count, Count)]
        return [(self.words[row], float(scores[row])) for row in best]


def _list_results(results: Result | Iterable[Result]) -> list[Result]:
    return [results] if isinstance(results, Result) else list(results)


def load(
    path: AnyPath,
    *,
    limit: int | None = None,
    parser: str | None = None,
    allow_pickle: bool = False,
) -> Space:
    """Open a space.

    Args:
        path: A saved space or its run's folder, a vector file, or "spacy:MODEL".
        limit: Read only the first so many of another tool's vectors.
        parser: The spaCy model or trained parser for sentences. It sets a vector file's language.
        allow_pickle: Trust a file that gensim saved, which can run any code.
    """
    return Space.of(open_space(path, limit=limit, parser=parser, allow_pickle=allow_pickle))


def read_conllu(path: AnyPath) -> list[Sentence]:
    """Read the parsed sentences in a CoNLL-U file, to pass to `Space.infer`."""
    return list(read_parsed_sentences(Path(path).expanduser(), "utf-8"))
