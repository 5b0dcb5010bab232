"""What needs a language but no trained model: its codes, its stop words and its tokeniser."""

import importlib.util
import re
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fsldep.errors import FsldepError

if TYPE_CHECKING:
    from spacy.language import Language

# The codes on which spaCy, Wikipedia and Universal Dependencies differ.
_IN_SPACY = {"no": "nb", "nor": "nb", "fil": "tl", "iw": "he", "simple": "en", "mul": "xx"}
_IN_WIKIPEDIA = {"nb": "no", "kmr": "ku", "fil": "tl", "iw": "he"}

_KEPT_WORDS = 300_000  # spaCy forgets no string, so past this many the pipeline is made anew
_BATCH = 64


def _drop_region(code: str) -> str:
    """Turn a code such as pt-BR into pt."""
    return re.split("[-_]", code.lower())[0]


def to_spacy_code(code: str) -> str:
    """Turn a language's code into the one that spaCy uses."""
    language = _drop_region(code)
    return _IN_SPACY.get(language, language)


def to_wikipedia_code(code: str) -> str:
    """Turn a language's code into the one that Wikipedia uses."""
    if code == "xx":
        raise FsldepError("The language xx has no Wikipedia. Set data.subset, as to 20231101.cy.")
    language = _drop_region(code)
    return _IN_WIKIPEDIA.get(language, language)


def guess_language(treebank: Path) -> str:
    """Read spaCy's code from a treebank's name, such as fr_gsd-ud-dev. Failing that, it is xx."""
    name = treebank.name.lower()
    if "nynorsk" in name:  # which shares the code `no` with Bokmål
        code = "nn"
    elif match := re.match(r"([a-z]{2,3})_\w+-ud-", name):
        code = to_spacy_code(match[1])
    else:
        code = "xx"
    return code if importlib.util.find_spec(f"spacy.lang.{code}") else "xx"


def list_stop_words(language: str) -> list[str]:
    """List spaCy's stop words for a language."""
    import spacy

    try:
        return sorted(spacy.util.get_lang_class(to_spacy_code(language)).Defaults.stop_words)
    except (ImportError, AttributeError):
        raise FsldepError(
            f"spaCy has no language {language!r}. Check data.parser, or set data.language to a "
            "code such as en or fr, or to xx for no stop words."
        ) from None


class SplitText(NamedTuple):
    """The tokens of several texts, end to end."""

    words: np.ndarray  # for each token, an index into `names`
    names: list[str]
    starts: np.ndarray  # where each sentence starts, and then the number of tokens
    sentence_counts: list[int]  # of each text


class Splitter:
    """Cuts text into tokens and sentences by spaCy's rules for a language. Threads may share it."""

    def __init__(self, language: str) -> None:
        self.language = language
        self._nlp: Language | None = None
        self._lock = threading.Lock()

    def pipeline(self) -> "Language":
        """Return the spaCy pipeline, which is made on first use."""
        import spacy

        if self._nlp is None or len(self._nlp.vocab) > _KEPT_WORDS:
            try:
                self._nlp = nlp = spacy.blank(to_spacy_code(self.language))
            except ImportError as error:
                raise FsldepError(
                    f"spaCy has no tokenizer here for the language {self.language!r}. Train the "
                    f"parser with a code such as language=fr, or xx for any language. ({error})"
                ) from None
            nlp.add_pipe("sentencizer")
            # Working out a new word's other attributes takes longer than parsing it.
            vocab: Any = nlp.vocab
            needed = spacy.attrs.IS_PUNCT
            vocab.lex_attr_getters = {needed: vocab.lex_attr_getters[needed]}
            if isinstance(nlp.tokenizer, spacy.tokenizer.Tokenizer):
                nlp.tokenizer.max_cache_size = _KEPT_WORDS
        return self._nlp

    def tokenise(self, text: str) -> list[tuple[int, str]]:
        """List a text's tokens, each after its offset in the text."""
        with self._lock:
            return [(token.idx, token.text) for token in self.pipeline().make_doc(text)]

    def split(self, texts: Iterable[str]) -> SplitText:
        """Cut texts into tokens and sentences."""
        with self._lock:
            nlp = self.pipeline()
            docs = nlp.pipe(texts, batch_size=_BATCH)
            arrays = [doc.to_array(["ORTH", "SENT_START"]) for doc in docs]
        hashes, is_start = np.concatenate([np.empty((0, 2), np.uint64), *arrays]).T
        distinct, words = np.unique(hashes, return_inverse=True)
        return SplitText(
            words,
            [nlp.vocab.strings[each] for each in distinct.tolist()],
            np.append(np.flatnonzero(is_start == 1), len(words)),
            [int((array[:, 1] == 1).sum()) for array in arrays],
        )
