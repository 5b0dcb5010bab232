"""The Python interface."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fsldep import space as spaces
from fsldep.core.sentence import Sentence, directed_labels
from fsldep.core.settings import Count, Natural, Probability, check_value
from fsldep.corpus.prepare import read_corpus
from fsldep.corpus.readers import Reader, parsed_sentences
from fsldep.errors import FsldepError, check_choice
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.registry import prepare_method
from fsldep.inference.calibration import mark_fair_words
from fsldep.inference.extend import extend_space
from fsldep.inference.harvest import collect
from fsldep.inference.infer import infer_all
from fsldep.inference.result import Result
from fsldep.parsing.interface import find_parser
from fsldep.space.formats.export import export
from fsldep.space.formats.load import open_space
from fsldep.uses.inflections import check_lemmas
from fsldep.uses.requests import Request

if TYPE_CHECKING:
    from fsldep.report.word_map import WordMap

AnyPath = str | PathLike[str]
Words = str | Iterable[str] | None
Method = str | FewShotMethod | None

# The known words on which a harvest calibrates. A language model reads sentences far more slowly.
_KNOWN, _KNOWN_FOR_A_MODEL = 600, 150


@dataclass(frozen=True, eq=False, kw_only=True)
class Space(spaces.VectorSpace):
    """Word vectors, among which new words can be placed."""

    @classmethod
    def of(cls, space: spaces.VectorSpace) -> Self:
        """From what a model's `space()` gave."""
        return cls(**{each.name: getattr(space, each.name) for each in fields(space)})

    def infer(
        self, word: str, sentences: Any = (), method: Method = None, *, inflections: bool = False
    ) -> Result:
        """A vector for a word or a phrase. With none to give, this raises FsldepError.

        Args:
            word: In any letter case. In a sentence, ___ may stand for it.
            sentences: Texts, `Use`s, spaCy Docs or Spans, or what `read_conllu` gave; or just one.
            method: A name, or a method that you have made. The default is the space's best.
            inflections: Whether its other forms count too, as "cells" does for "cell".
        """
        (result,) = self.infer_many([(word, sentences)], method, inflections=inflections)
        result.require_vector()
        return result

    def infer_many(
        self,
        words: Mapping[str, Any] | Iterable[tuple[Any, ...]],
        method: Method = None,
        *,
        inflections: bool = False,
    ) -> list[Result]:
        """The same for many words. One that fails has a status, and no vector.

        Args:
            words: A dictionary from words to their sentences, or such pairs.
            method: As for `infer`.
            inflections: As for `infer`.
        """
        pairs = words.items() if isinstance(words, Mapping) else words
        return list(
            infer_all(
                self,
                [Request(*pair) for pair in pairs],
                prepare_method(self, method),
                inflections=inflections,
            )
        )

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
        workers: int | None = 1,
        phrases: bool = False,
        inflections: bool = False,
        min_confidence: float = 0,
    ) -> list[Result]:
        """Infer words from their sentences in a corpus. Unless they are listed, the most
        confident come first. The confidence is calibrated on the corpus's known words.

        Args:
            corpus: A file or a folder.
            words: Words or phrases. The default is every word that the space lacks.
            min_count: How often such an unknown word must occur.
            max_sentences: The size of the random sample of each word's sentences.
            method: As for `infer`.
            encoding: Of the corpus.
            format: Of its files, as for `data.format`.
            column: Of a table: its heading or, where there are none, its number.
            workers: The processes that parse. None takes one for each core.
            phrases: Also find the corpus's phrases of two to four words, such as "bone marrow".
            inflections: Whether the other forms of listed words and of phrases count too.
            min_confidence: Leave out the words that got a vector with less than this.
        """
        chosen = prepare_method(self, method)
        least = check_value("min_confidence", min_confidence, Probability)
        if inflections:
            check_lemmas(self.language)
        if words is not None:
            listed = [words] if isinstance(words, str) else words
            words = list(dict.fromkeys(map(self.vocabulary.normalise, listed)))
        reader = Reader(encoding, column=str(column))
        workers = check_value("workers", workers, Count | None)
        requests, known = collect(
            read_corpus(Path(corpus).expanduser(), reader, format, remedy="Give"),
            find_parser(self.parser),
            self.vocabulary,
            words,
            min_count=check_value("min_count", min_count, Count),
            max_sentences=check_value("max_sentences", max_sentences, Count),
            phrases=phrases,
            language=self.language if inflections else None,
            is_fair=mark_fair_words(self, chosen),
            known_count=_KNOWN_FOR_A_MODEL if chosen.language_model else _KNOWN,
        )
        if not requests:
            return []
        found = list(
            infer_all(self, requests, chosen, workers, inflections=inflections, known=known)
        )
        found = [r for r in found if not least or r.vector is None or r.confidence >= least]
        return sorted(found, key=lambda each: -each.confidence) if words is None else found

    def extended(self, results: Iterable[Result], *, replace: bool = False) -> Self:
        """A copy with each new word in `results` that got a vector.

        Args:
            results: What `infer`, `infer_many` or `harvest` gave.
            replace: Whether known words get their new vectors too. Otherwise they keep theirs.
        """
        return extend_space(
            self, [results] if isinstance(results, Result) else results, replace=replace
        )

    def map(self, results: Result | Iterable[Result], neighbours: int = 6) -> "WordMap":
        """A picture of new words among their neighbours, which a notebook shows or you `save`.

        Args:
            results: Up to 30 of what `infer`, `infer_many` or `harvest` gave.
            neighbours: How many to draw for each.
        """
        from fsldep.report.word_map import WordMap  # which imports Matplotlib

        listed = [results] if isinstance(results, Result) else list(results)
        return WordMap.of(listed, check_value("neighbours", neighbours, Count))

    def fit(
        self,
        corpus: Any,
        method: str | FewShotMethod = "dep_alacarte",
        *,
        trainer: Any = None,
        seed: int = 0,
        encoding: str = "utf-8",
        format: str = "auto",
        column: str = "text",
    ) -> Self:
        """A copy that holds a learned method. It prints a held-out score from before and after,
        and the method becomes the default only if it has gained. Nothing is written until you
        `save` it.

        Args:
            corpus: A file, a folder, or what `fsldep.prepare` gave.
            method: A learned method's name, or one that you have made.
            trainer: A new `lightning.Trainer` with one device, if you want your own.
            seed: For the network's start and the order of its examples.
            encoding: As for `harvest`.
            format: As for `harvest`.
            column: As for `harvest`.
        """
        from fsldep.runtime import short_fit  # only now, as inference needs no Lightning

        reading = {"encoding": encoding, "format": format, "column": str(column)}
        return short_fit.fit_method(
            self, corpus, method, trainer, check_value("seed", seed, Natural), reading
        )

    def compare(
        self, table: Any, words: Words = None, *, formula: str, controls: int = 60, **options: Any
    ) -> Any:
        """Test whether words' uses go with covariates. Returns a DataFrame with a row for each word
        and term. Its `attrs` have the `findings` and the `design` in sentences, and each group's
        words and quotations in `groups`.

        Args:
            table: A file or a pandas DataFrame, with a column of texts.
            words: Words or phrases. With none, each whole text is the unit, unless the columns
                `word`, `start` and `end` mark each row's use.
            formula: The covariates, as in "party * gender + age". It is run as your own code.
            controls: The number of ordinary words with which each word is compared.
            options: Any of the following.
            text: The column of texts. The default is "text".
            cluster: A column, such as the speaker, within whose values uses are not independent.
                By default it is found in the table, and else each row is a cluster. False makes
                every use independent.
            method: For each use's vector, as for `infer`. The default is "dep_alacarte" if the
                space holds it and words are given, and else "dep_additive". A fit that lost to the
                space's default gives way to that.
            matrix: In place of a method, an a la carte matrix, as a file or an array.
            window: The words on each side that count. The default is 6 with a matrix, and else
                the use's sentence.
            tokenised: Whether spaces separate the texts' tokens already.
            inflections: Whether a word's other forms count too.
            permutations: For p. The default is 1,000.
            seed: For those.
            encoding: Of the file.
            workers: The processes that parse. None takes one for each core.
            report: An .html file to write.
            overwrite: Whether that may be replaced.
        """
        from fsldep.analysis import options as studies  # only now, as pandas is slow to import

        return studies.compare(self, table, words, formula, controls, options)

    def change(
        self,
        table: Any,
        words: Words = None,
        *,
        by: str,
        min_count: int = 50,
        max_uses: int = 200,
        **options: Any,
    ) -> Any:
        """Rank words by how much their use differs between periods. Returns a DataFrame in that
        order, whose `attrs` are as for `compare`.

        Args:
            table: As for `compare`.
            words: The default is those that the table marks, or else all frequent ones.
            by: The column of periods, or of corpora.
            min_count: How often such a frequent word must occur.
            max_uses: The size of the random sample of a word's uses in a period.
            options: As for `compare`, but the default method is always "dep_additive".
        """
        from fsldep.analysis import options as studies  # only now, as pandas is slow to import

        return studies.change(self, table, words, by, min_count, max_uses, options)

    def save(self, folder: AnyPath) -> None:
        """Write the space and its fitted methods to `folder`, which must be new or empty."""
        spaces.save(self, new_folder(folder))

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
        """The words that the dependency matrices expect under a word, with Eq. 2's score.

        Args:
            word: One that the space knows.
            label: A dependency label, such as dobj. For a word's heads, put ^-1 after it.
            count: How many words to give.
        """
        prepare_method(self, "dm_additive")
        assert self.matrices is not None
        space, labels = self.trained, directed_labels(self.labels)
        query = (
            self.vectors[self.row(word)]
            @ self.matrices[labels.index(check_choice("label", label, labels))]
        )
        scores = (space.vectors if space.context_vectors is None else space.context_vectors) @ query
        best = np.argsort(-scores, kind="stable")[: check_value("count", count, Count)]
        return [(self.words[row], float(scores[row])) for row in best]


def new_folder(folder: AnyPath) -> Path:
    path = Path(folder).expanduser()
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise FsldepError(f"{path} exists. Choose another folder, or remove it.")
    return path.absolute()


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
    """The parsed sentences in the CoNLL-U file at `path`, to pass to `Space.infer`."""
    return list(parsed_sentences(Path(path).expanduser(), "utf-8"))
