"""spaCy's DocBin, which is compressed MessagePack and holds no pickle."""

from collections.abc import Iterator
from pathlib import Path

from fsldep.core.sentence import MAX_SENTENCE_TOKENS, Sentence
from fsldep.core.text import to_nfc
from fsldep.corpus.opening import open_bytes
from fsldep.errors import FsldepError
from fsldep.parsing.spacy_parser import from_span


def contents(path: Path) -> Iterator[str | Sentence]:
    """The sentences of each parsed Doc, and the lines of each other one."""
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    with open_bytes(path) as file:
        data = file.read()
    try:
        for number, doc in enumerate(DocBin().from_bytes(data).get_docs(Vocab()), 1):
            if not doc.has_annotation("DEP"):
                yield from doc.text.replace("\r", "\n").split("\n")
                continue
            for span in doc.sents:
                if len(span) > MAX_SENTENCE_TOKENS:
                    raise FsldepError(
                        f"{path}, Doc {number}: a sentence is past the limit of "
                        f"{MAX_SENTENCE_TOKENS} tokens. Remove it."
                    )
                parse = from_span(span)
                yield parse._replace(words=[*map(to_nfc, parse.words)])
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise FsldepError(f"{path} is cut, damaged or not a DocBin. Save it again.") from error
