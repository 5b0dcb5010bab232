import bz2
import gzip
import io
import json
import lzma
import unicodedata

import pyarrow.parquet
import pytest
import toy
from conftest import PARSER, config, prepared
from omegaconf import OmegaConf
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from fsldep import FsldepError
from fsldep.core.sentence import MAX_SENTENCE_TOKENS, Sentence
from fsldep.corpus import opening
from fsldep.corpus.formats import conllu, wiki
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus
from fsldep.parsing import spacy_parser
from fsldep.parsing.interface import split_paragraphs
from fsldep.parsing.spacy_parser import SpacyParser

PARSES = [
    Sentence(["Cafés", "close", "."], [1, 1, 1], ["nsubj", "root", "punct"]),
    Sentence(["#", '"', "New York"], [2, 2, 2], ["dep", "punct", "root"]),
]
TEXT = "The café closed early. Nobody minded.\nA new one opened.\n"
DUMP = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">
<page><title>Café</title><ns>0</ns><revision><text>{{Infobox|kind=shop}}
A '''café''' sells [[coffee|hot drinks]].&lt;ref&gt;Some book&lt;/ref&gt;
[[File:Cup.png|thumb|A [[cup]] of tea]]
== History ==
* a list item
{|
| a cell
|}
It has [[chair]]s.
[[Category:Shops]]</text></revision></page>
<page><title>Cafe</title><ns>0</ns><redirect title="Café"/>
<revision><text>#REDIRECT [[Café]]</text></revision></page>
<page><title>Talk:Café</title><ns>1</ns><revision><text>I disagree.</text></revision></page>
</mediawiki>
"""
GML = """[10] |⌊δCaféδ⌋
[20] |⌊=Hours¦2=⌋
[30] |⌊•⌊#The ⌊/⌊>café>⌋/⌋ closed ⌊λearly¦⌊/soon¦Timeλ⌋. ⌊img⌋Nobody minded.#⌋
[40] |⌊#A new one opened.#⌋•⌋
"""
CLEAN = {
    "conllu": toy.to_conllu(PARSES),
    "text": TEXT,
    "mediawiki": DUMP,
    "wikiextractor": f'<doc id="1" url="x" title="Café">\n{TEXT}</dl>\n</doc>\n',
    "gml": GML,
    "jsonl": json.dumps({"id": 1, "Text": TEXT}, ensure_ascii=False) + '\n{"Text": null}\n',
}
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


def read(tmp_path, content, name="corpus", **settings):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [parse for shard in prepared(tmp_path / name, **settings).shards for parse in shard]


def texts(parses):
    return [" ".join(parse.words) for parse in parses]


def row(position, head, label="dep"):
    return f"{position}\tword\t_\t_\t_\t_\t{head}\t{label}\t_\t_\n"


@pytest.mark.parametrize("format", CLEAN)
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, format, saved_as):
    clean = read(tmp_path, CLEAN[format])
    assert read(tmp_path, SAVED_AS[saved_as](CLEAN[format])) == clean


def test_conllu_keeps_odd_forms_and_skips_ranges_and_empty_nodes(tmp_path):
    text = CLEAN["conllu"].replace("2\tclose", f"{row('2-3', '_')}{row('1.1', '_')}2\tclose")
    assert read(tmp_path, "# sent_id = 1\n" + text.replace("root", "ROOT")) == PARSES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (row(1, 0) + "2\tword\n", "line 3: CoNLL-U has 10 columns"),
        (row(1, 0) + row(2, 1).replace("\t", " "), "line 3: .* separated by tabs"),
        (row(1, 0) + row("x", 1), "line 3: the ID 'x'"),
        (row(1, 0) + row(3, 1), "line 3: the ID is 3"),
        (row(1, 0) + row(2, 10**30), "line 3: HEAD is 1000"),
        (row(1, "_"), "line 2: HEAD '_'"),
        (row(1, 1), "line 2: the word is its own head"),
        (row(1, 0) + row(2, 3) + row(3, 2), "line 3: the heads form a cycle"),
    ],
)
def test_broken_conllu_names_file_and_line(tmp_path, text, message):
    with pytest.raises(FsldepError, match=rf"bad\.conllu, {message}"):
        read(tmp_path, "# comment\n" + text, "bad.conllu")


@pytest.mark.parametrize("size", [300, 301, 1000])
def test_conllu_pieces_hold_whole_sentences_and_know_their_lines(monkeypatch, size):
    monkeypatch.setattr(conllu, "_PIECE_CHARACTERS", size)
    parses = toy.sentences(30)
    text = toy.to_conllu(parses)
    pieces = list(conllu.read_pieces(io.StringIO(text), "name"))
    assert len(pieces) > 5
    assert [parse for piece, _ in pieces for parse in conllu.read(piece, "name")] == parses
    assert all(
        text.split("\n")[line - 1] == piece.split("\n")[0] for piece, line in pieces if piece
    )


def test_text_is_split_and_parsed(tmp_path):
    parses = read(tmp_path, TEXT)
    assert texts(parses) == ["The café closed early .", "Nobody minded .", "A new one opened ."]
    assert (parses[1].heads, parses[1].labels) == ([1, 1, 1], ["nsubj", "root", "punct"])
    assert len(read(tmp_path, TEXT, min_words=5)) == 2


def test_a_dump_gives_only_the_articles_prose(tmp_path):
    assert texts(read(tmp_path, DUMP)) == ["A café sells hot drinks .", "It has chairs ."]
    assert wiki.read_article("See [[Alien: Covenant]] now.") == ["See Alien: Covenant now."]


@pytest.mark.parametrize("format", ["wikiextractor", "gml", "jsonl"])
def test_markup_is_not_text(tmp_path, format):
    assert read(tmp_path, CLEAN[format]) == read(tmp_path, TEXT)


def test_wikiextractors_escapes_are_undone(tmp_path):
    assert texts(read(tmp_path, '<doc id="1">\nSalt &amp; oil\n</doc>')) == ["Salt & oil"]


def parquet(**columns):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


def arrow(**columns):
    file, table = io.BytesIO(), pyarrow.table(columns)
    with pyarrow.ipc.new_stream(file, table.schema) as stream:
        stream.write_table(table)
    return file.getvalue()


def docbin(text, parsed=False):
    nlp = SpacyParser(PARSER).pipeline()
    return DocBin(docs=map(nlp, text.splitlines()) if parsed else [nlp.make_doc(text)]).to_bytes()


UNTIDY = "\ufeff" + unicodedata.normalize("NFD", TEXT).replace("\n", "\r\n\r\n").rstrip()
BINARY = {
    "parquet": lambda: parquet(id=[1, 2], text=[UNTIDY, None]),
    "arrow": lambda: arrow(TEXT=[UNTIDY]),
    "docbin": lambda: docbin(UNTIDY[1:]),
    "parsed docbin": lambda: docbin(TEXT, parsed=True),
}


@pytest.mark.parametrize("format", BINARY)
def test_binary_formats_are_told_by_content_and_named_when_cut(tmp_path, format):
    content = BINARY[format]()
    assert read(tmp_path, content) == read(tmp_path, TEXT)
    with pytest.raises(FsldepError, match="corpus is cut, damaged or not"):
        read(tmp_path, content[:-40])


def test_a_parsed_docbin_keeps_its_parses(tmp_path):
    words, heads, labels = parse = PARSES[1]
    doc = Doc(Vocab(), words, heads=heads, deps=labels)
    assert read(tmp_path, DocBin(docs=[doc]).to_bytes()) == [parse]


def test_a_saved_data_set_is_read_without_its_metadata(tmp_path):
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved" / "dataset_info.json").write_text('{\n"citation": ""\n}')
    (tmp_path / "saved" / "data-00000-of-00001.arrow").write_bytes(arrow(text=[TEXT]))
    assert prepared(tmp_path / "saved").sentence_count == 3
    (tmp_path / "dataset_dict.json").write_text("{}")
    with pytest.raises(FsldepError, match="several splits"):
        prepared(tmp_path)


def test_only_the_last_suffix_names_a_format(tmp_path):
    assert read(tmp_path, TEXT, "Green.Arrow.txt") == read(tmp_path, TEXT)


def test_the_text_column_can_be_chosen(tmp_path):
    content = parquet(title=["Cafés"], body=[TEXT])
    with pytest.raises(FsldepError, match=r"no column 'text'.*data\.column.*'title', 'body'"):
        read(tmp_path, content)
    assert [len(read(tmp_path, content, column=name)) for name in ("body", "title")] == [3, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "One."}\n\n{"text": "Two', "line 3: JSON must be one array"),
        ('{"text": "One."}\n{"body": "Two."}', "line 2: there is no column 'text'"),
        ('{"text": ["One."]}', "line 1: the column holds list"),
        ("[1] |One.\nTwo.", "line 2: a line of GML begins"),
    ],
)
def test_a_broken_record_names_file_and_line(tmp_path, content, message):
    with pytest.raises(FsldepError, match=f"corpus, {message}"):
        read(tmp_path, content)


def test_wikitexts_headings_and_joiners_are_removed(tmp_path):
    replace = OmegaConf.to_container(config("data=wikitext103").data.replace)
    lines = " = = Early life = = \n It cost 1 @,@ 000 pounds . \n"
    assert texts(read(tmp_path, lines, replace=replace)) == ["It cost 1,000 pounds ."]


def test_a_line_past_the_limit_is_cut_in_text_and_refused_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "MAX_LINE", 40)
    monkeypatch.setattr(conllu, "_PIECE_CHARACTERS", 30)
    assert texts(read(tmp_path, "It rained all day. " * 9)) == ["It rained all day ."] * 9
    for name in ("long.jsonl", "long.gml", "long.conllu"):
        with pytest.raises(FsldepError, match=f"{name}, line 2: the line is past the limit of 40"):
            read(tmp_path, "\n" + "x" * 100, name)


def test_a_sentence_past_the_limit_is_refused(tmp_path):
    rows = (row(n, n - 1) for n in range(1, MAX_SENTENCE_TOKENS + 2))
    with pytest.raises(FsldepError, match="line 30001: the sentence is past the limit"):
        read(tmp_path, "".join(rows))


def test_a_corpus_on_one_line_is_parsed_past_spacys_own_limit(tmp_path):
    words = ["x" * 999] * 1100
    assert " ".join(texts(read(tmp_path, " ".join(words)))).split() == words


def test_spacy_forgets_new_words_once_it_holds_enough(monkeypatch):
    monkeypatch.setattr(spacy_parser, "_KEPT_WORDS", 0)
    spacy = SpacyParser(PARSER)
    spacy.parse_text(["A first text."])
    before = len(spacy.pipeline().vocab.strings)
    parses = spacy.parse_text(f"wug{n} met dax{n}" for n in range(200))
    assert len(parses.words) > 400
    assert len(spacy.pipeline().vocab.strings) < before + 50


@pytest.mark.parametrize("unit", ["One two three. ", "word ", "x"])
def test_long_lines_are_cut_with_nothing_lost(unit):
    line = unit * (1_100_000 // len(unit))
    pieces = split_paragraphs(line)
    assert max(map(len, pieces)) <= MAX_SENTENCE_TOKENS
    assert "".join(pieces).replace(" ", "") == line.replace(" ", "")
    assert all(piece.endswith(unit.strip()) for piece in pieces)


def test_given_tokens_and_sentence_breaks_are_kept():
    words = ["it", "rained", ".", "We", "don't", "mind", ".", "They", "left"]
    (parse,) = SpacyParser(PARSER).parse_tokens([words])
    assert parse.words == words
    assert parse.labels.count("root") == 1


@pytest.mark.parametrize(
    ("format", "encoding"),
    [("conllu", "cp1252"), ("text", "cp1252"), *((format, "utf-16") for format in CLEAN)],
)
def test_the_encodings_of_windows_are_recognised(tmp_path, format, encoding):
    assert read(tmp_path, CLEAN[format].encode(encoding)) == read(tmp_path, CLEAN[format])


def test_damaged_utf8_is_not_taken_for_another_encoding(tmp_path):
    with pytest.raises(FsldepError, match=r"corpus is not utf-8 text.*data\.encoding"):
        read(tmp_path, TEXT.encode() * 2 + b"caf\xc3 cut")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(TEXT.encode(), mtime=0)[:-12], "Could not read"),
        (DUMP[:200], "not well-formed XML"),
    ],
)
def test_a_cut_file_is_refused(tmp_path, content, message):
    with pytest.raises(FsldepError, match=message):
        read(tmp_path, content)


def test_a_real_treebank_reads_whole(real_data):
    assert prepared(real_data / "ud" / "en_ewt-ud-dev.conllu.gz").sentence_count == 2001


@pytest.mark.parametrize(
    ("name", "start"),
    [("wikiwoods-00129.gml", "10117 Tanikawa (1992"), ("wikiextractor-wiki_00", "Anarchism")],
)
def test_real_samples_leave_no_markup(real_data, name, start):
    lines = list(read_corpus(real_data / "samples" / name, Reader()))
    assert lines[0].startswith(start)
    assert len(lines) > 500
    assert not [line for line in lines if {*line} & {*"⌊⌋¦"} or "</do" in line or "</dl" in line]
