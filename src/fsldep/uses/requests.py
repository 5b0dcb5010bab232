"""Turn what a user gives for a word into the parsed sentences that hold it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from fsldep.core.sentence import Sentence
from fsldep.core.text import BYTE_ORDER_MARK, fold_text, to_nfc
from fsldep.core.vocabulary import is_punctuation
from fsldep.corpus.workers import Workers
from fsldep.errors import FsldepError
from fsldep.parsing.interface import MAX_WORD, Parser
from fsldep.parsing.spacy_parser import from_span
from fsldep.uses.finding import Finder, Use, describe_bad_use, find_uses, respell_uses
from fsldep.uses.parsing import mark_uses, parse_texts

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span

_JOB_TEXTS = 2000  # that one worker parses at a time


class Request(NamedTuple):
    """A word to infer, as a user gave it. Nothing in it has been checked."""

    word: Any
    inputs: Any  # texts, Uses, spaCy Docs or Spans, or Sentences; or just one of them
    fault: str = ""  # what was wrong with its row, if it was read from a file
    max_sentences: int | None = None  # the parser may find several sentences in one text


class Examples(NamedTuple):
    """A word's sentences, in each of which every use of it is one token."""

    word: str
    parses: list[Sentence]
    skipped: list[str]  # the inputs that lack the word
    fault: str = ""  # why the request could not be read


def parse_requests(
    requests: Sequence[Request],
    parser: Parser,
    *,
    language: str | None,
    workers: int | None,
    check_parser: Callable[[], None],
) -> list[Examples]:
    """Find each word in its inputs, and parse the texts that hold it.

    Args:
        requests: One that cannot be read gets a `fault`, and does not stop the others.
        parser: It gets each text once, however many of the words that text holds.
        language: If it is given, the words' inflections in that language count too.
        workers: The number of processes that parse. None takes one for each core.
        check_parser: This is called first, if anything has to be parsed.
    """
    results, pending = [], []
    for request in requests:
        try:
            word, inputs = _read_word(request), _list_inputs(request)
        except FsldepError as fault:
            word, inputs = _show_word(request.word), []
            results.append(Examples(word, [], [], str(fault)))
        else:
            results.append(Examples(word, [], []))
        finder = Finder([word], language)
        pending.append([(given, _locate(given, word, finder)) for given in inputs])

    unparsed = (uses for own in pending for given, uses in own if isinstance(given, str | Use))
    texts = list(dict.fromkeys(uses[0].text for uses in unparsed if uses))
    if texts:
        check_parser()
    parts = (texts[at : at + _JOB_TEXTS] for at in range(0, len(texts), _JOB_TEXTS))
    jobs = (partial(parse_texts, parser, part) for part in parts)
    parses = dict(zip(texts, chain.from_iterable(Workers(workers).run(jobs)), strict=True))

    for request, examples, own in zip(requests, results, pending, strict=True):
        for given, uses in own:
            if uses:
                examples.parses.extend(_mark(given, uses, examples.word, parses))
            elif text := " ".join(_get_text(given).split()):
                examples.skipped.append(text)
        if request.max_sentences:
            del examples.parses[request.max_sentences :]
    return results


class _Parsed(NamedTuple):
    """An input that came with its own parse."""

    text: str
    sentences: list[Sentence]


def _read_word(request: Request) -> str:
    """Return the request's word with single spaces, or raise the reason why it has none."""
    if request.fault:
        raise FsldepError(request.fault)
    if not isinstance(request.word, str):
        raise FsldepError(f"A word is a string, not {type(request.word).__name__}.")
    word = _tidy(request.word)
    if is_punctuation(fold_text(word)) or len(word) > MAX_WORD:
        raise FsldepError(f"A word has a letter or digit, and up to {MAX_WORD} characters.")
    return word


def _show_word(word: object) -> str:
    """Give whatever stood for a word in a form that a result can show."""
    return _tidy(str(word))[:MAX_WORD]


def _tidy(word: str) -> str:
    return " ".join(to_nfc(_make_encodable(word)).replace(BYTE_ORDER_MARK, " ").split())


def _make_encodable(text: str) -> str:
    """Replace lone surrogates, which stand for undecodable bytes in a command's arguments."""
    return text.encode(errors="replace").decode()


def _list_inputs(request: Request) -> list[str | Use | _Parsed]:
    """Bring every kind of input to one of three: a text, a marked use, or a parse."""
    inputs = request.inputs
    is_single = isinstance(inputs, str | Sentence | Use) or hasattr(inputs, "vocab")
    if is_single or not hasattr(inputs, "__iter__"):
        inputs = [inputs]
    return [_read_input(given) for given in inputs]


def _read_input(given: Any) -> str | Use | _Parsed:
    if isinstance(given, Sentence):
        sentence = _fold_tokens(given)
        return _Parsed(" ".join(sentence.words), [sentence])
    if isinstance(given, tuple) and len(given) == len(Use._fields):
        if fault := describe_bad_use(*given):
            raise FsldepError(fault)
        text, start, end = given
        return Use(_make_encodable(text), start, end)
    if hasattr(given, "sents") and given[:].doc.has_annotation("DEP"):  # a spaCy Doc or Span
        sentences = [_fold_tokens(from_span(span)) for span in _split_sentences(given)]
        return _Parsed(fold_text(given.text), sentences)
    text = getattr(given, "text", given)
    if not isinstance(text, str):
        raise FsldepError(f"A sentence is a string or a spaCy Doc, not {type(given).__name__}.")
    return fold_text(_make_encodable(text))


def _fold_tokens(sentence: Sentence) -> Sentence:
    return sentence._replace(words=[fold_text(word) or word for word in sentence.words])


def _split_sentences(text: "Doc | Span") -> Iterator["Span"]:
    """Yield the sentences within a text. A Span's own `sents` would reach past its ends."""
    span = text[:]
    cuts = {span.start, *(token.i for token in span if token.is_sent_start), span.end}
    for start, end in pairwise(sorted(cuts)):
        yield span.doc[start:end]


def _get_text(given: str | Use | _Parsed) -> str:
    return given if isinstance(given, str) else given.text


def _locate(given: str | Use | _Parsed, word: str, finder: Finder) -> list[Use]:
    """Find the word's uses in an input. Their text is the one that a parser should get."""
    if isinstance(given, Use):  # spaces set it off, in case it is part of a longer word
        return respell_uses([given], f" {given.form} ")
    uses = find_uses(_get_text(given), finder)
    if isinstance(given, _Parsed):  # the word may be a token within a longer one, as in "5mg"
        return uses or find_uses(_join_tokens(given.sentences), finder)
    return respell_uses(uses, word, only_slots=True)


def _mark(
    given: str | Use | _Parsed, uses: list[Use], word: str, parses: Mapping[str, list[Sentence]]
) -> list[Sentence]:
    """Give the sentences of an input that hold its uses, with those marked."""
    sentences = given.sentences if isinstance(given, _Parsed) else parses[uses[0].text]
    marked = mark_uses(sentences, uses, word)
    if isinstance(given, Use) and marked:  # its sentence may hold that form again
        again = find_uses(_join_tokens(marked), Finder([word, given.form]))
        return mark_uses(marked, again, word)
    return marked


def _join_tokens(sentences: Sequence[Sentence]) -> str:
    return fold_text(" ".join(token for sentence in sentences for token in sentence.words))
