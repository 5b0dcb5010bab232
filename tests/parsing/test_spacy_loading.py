import pytest
import spacy
import toy

from fsldep.parsing.interface import find_parser
from fsldep.parsing.spacy_parser import from_span, map_strings

MEDIUM = "en_core_web_md"  # whose parser reads its vectors


@pytest.mark.slow
def test_a_large_pipeline_parses_alike_without_its_strings_and_still_lists_them():
    pytest.importorskip(MEDIUM)
    texts = [" ".join(parse.words) for parse in toy.corpus(40)]
    whole, ours = spacy.load(MEDIUM, exclude=["ner", "lemmatizer"]), find_parser(MEDIUM)
    expected = [[*map(from_span, doc.sents)] for doc in whole.pipe(texts)]
    assert ours.parse_each(texts) == expected
    keys = [key for key in whole.vocab.vectors.key2row if key in whole.vocab.strings]
    strings = map_strings(ours.pipeline())
    assert [*map(strings.get, keys)] == [whole.vocab.strings[key] for key in keys]
