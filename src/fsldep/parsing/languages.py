"""What needs a language but no trained model: its codes and its stop words."""

import importlib.util
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fsldep.errors import FsldepError

if TYPE_CHECKING:
    from spacy.language import Language

# The codes on which spaCy, Wikipedia and Universal Dependencies differ.
_IN_SPACY = {"no": "nb", "nor": "nb", "fil": "tl", "iw": "he", "simple": "en", "mul": "xx"}
_IN_WIKIPEDIA = {"nb": "no", "kmr": "ku", "fil": "tl", "iw": "he"}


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


def make_blank_pipeline(language: str) -> "Language":
    """Make a spaCy pipeline that has only a language's rules for tokens."""
    import spacy

    try:
        return spacy.blank(to_spacy_code(language))
    except ImportError as error:
        raise FsldepError(
            f"spaCy has no tokenizer here for the language {language!r}. Train the parser with a "
            f"code such as language=fr, or xx for any language. ({error})"
        ) from None


def make_quick_pipeline(language: str) -> "Language":
    """Make a blank pipeline that gives the same tokens sooner, but cannot be saved.

    Most of a tokeniser's time goes to its patterns, and none of English's matches within a run of
    plain letters. So they are not tried there.
    """
    nlp = make_blank_pipeline(language)
    if nlp.lang == "en":
        no_match = {"prefix_search": None, "suffix_search": None, "url_match": None}
        for name, nothing in (no_match | {"infix_finditer": ()}).items():
            setattr(nlp.tokenizer, name, _skip_plain_words(getattr(nlp.tokenizer, name), nothing))
    return nlp


def _skip_plain_words(search: Callable[[str], object], nothing: object) -> Callable[[str], object]:
    return lambda text: nothing if text.isascii() and text.isalpha() else search(text)
