"""Tables, markup and other parsers' columns are read as what they are, or refused by name."""

import gzip
import json
from xml.sax.saxutils import escape

import pyarrow.feather
import pytest
from conftest import command, prepared, write

import fsldep
from fsldep import FsldepError
from fsldep.core.sentence import Sentence
from fsldep.corpus.readers import Reader
from fsldep.corpus.sources import read_corpus
from fsldep.uses.files import read_requests, read_words

FIRST, SECOND = 'The wug, a bird, said "no"; it left.', "It came back."
QUOTED = FIRST.replace('"', '""')
RECORDS = [{"body": FIRST, "year": 1999}, {"body": f"{SECOND}\nTwice.", "year": 2001}]
TABLES = {
    "a.csv": f'"body","year"\n"{QUOTED}",1999\n"{SECOND}\nTwice.",2001\n',
    "b.CSV": f'\ufeffYear;Body;\r\n1999;"{QUOTED}";\r\n;;\r\n2001;"{SECOND}\r\nTwice.";\r\n',
    "c.csv": f'sep=|\nbody|year\n"{QUOTED}"|1\n"{SECOND}\nTwice."|2',
    "d.csv": f',year,body\n0,1,"{QUOTED}"\n\ufeff,year,body\n0,2,"{SECOND}\nTwice."\n1,3,\n',
    "one.csv": f"body\n{FIRST}\n{SECOND}\nTwice.\n",
    "e.tsv": f'body\tyear\n{FIRST}\t1999\n"{SECOND}\nTwice."\t2001\n',
    "f.csv.gz": gzip.compress(f'body\tyear\n{FIRST}\t1\n"{SECOND}\nTwice."\t2\n'.encode()),
    "g.xlsx": [[], [None, "body", "year"], *([None, *each.values()] for each in RECORDS)],
    "h.json": json.dumps(RECORDS, indent=1),
    "i.json": json.dumps([each["body"] for each in RECORDS]),
    "j.json": json.dumps([["body", "year"], *(list(each.values()) for each in RECORDS)]),
    "k.txt": json.dumps(RECORDS),
    "l.txt": json.dumps([each["body"] for each in RECORDS], indent=1),
}


def lines(path, format="auto", **settings):
    return list(read_corpus(path, Reader(**settings), format))


@pytest.mark.parametrize("name", TABLES)
def test_a_corpus_is_a_tables_column(tmp_path, name):
    assert lines(write(tmp_path / name, TABLES[name]), column="body") == [FIRST, SECOND, "Twice."]


def test_feather_a_column_by_number_and_a_long_cell(tmp_path):
    pyarrow.feather.write_feather(pyarrow.Table.from_pylist(RECORDS), tmp_path / "a.feather")
    assert lines(tmp_path / "a.feather", column="body")[0] == FIRST
    bare = write(tmp_path / "a.txt", '1\t"Yes," he said.\n2\t"Open\n3\tIt is 6"\n')
    assert lines(bare, "tsv", column="2") == ['"Yes," he said.', '"Open', 'It is 6"']
    long = write(tmp_path / "long.csv", f'text,id\n"{"word " * 50_000}",1')
    assert " ".join(lines(long)).count("word") == 50_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "speech,year\nHi.,1\n", "no column 'body'.*'speech', 'year'"),
        ("a.csv", "body,year\nHi, you.,1\n", "line 2: the row has 3 cells under 2"),
        ("a.csv", 'body,year\n"Hi,1\nYou,2\n', "line 2: a cell's quotation marks"),
        ("a.csv", "body,body\nHi,You\n", "several columns"),
        ("a.txt", "Hi, you.\n", "holds no table"),
        ("a.xlsx", b"PK\x03\x04cut", "not a spreadsheet"),
        ("a.json", '[{"body": "Hi."},', "JSON must be one array"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, name, content, message):
    with pytest.raises(FsldepError, match=message):
        lines(write(tmp_path / name, content), column="body")


def test_html_in_a_tables_texts_is_pointed_out(tmp_path, caplog):
    assert len(lines(write(tmp_path / "a.csv", "text\nOne\nTwo<br>\nThree"))) == 3
    assert "has HTML such as <br>" in caplog.text


def test_training_and_harvest_take_a_table(runs, tmp_path, capsys):
    path = write(tmp_path / "talks.csv", '"body","year"\n"The wug bites a cat.","1999"\n')
    assert prepared(path, column="body").words == ["The", "wug", "bites", "a", "cat", "."]
    options = ["--column", "body", "--min-count", 1, "--out", tmp_path / "out", "--json"]
    command("harvest", runs["skipgram"], path, *options)
    assert json.loads(capsys.readouterr().out)["sentences"] == ["The wug bites a cat ."]


WHOLE = "The wug is in\nthe city, they say."
INPUTS = {
    "a.tsv": f'wug\t"{WHOLE}"\n',
    "b.txt": f'wug\t"{WHOLE}"\r\n\r\n',
    "c.csv": f'wug,"{WHOLE}"\n',
    "d.csv": f'Word;Sentence\nwug;"{WHOLE}"\n;\n',
    "e.csv": f',sentence,year,word\n0,"{WHOLE}",1999,wug\n',
    "f.xlsx": [["id", "Term", "Text"], [1, "wug", WHOLE]],
    "g.json": json.dumps([{"word": "wug", "sentences": [WHOLE]}], indent=2),
    "h.json": json.dumps([["wug", WHOLE]]),
    "j.json": json.dumps({"wug": [WHOLE]}),
    "k.csv": f',0,1\n0,wug,"{WHOLE}"',
    "l.csv": f'usage,word\n"{WHOLE}",wug',
    "i.json": json.dumps({"word": "wug", "sentence": WHOLE}, indent=2),
}


@pytest.mark.parametrize("name", INPUTS)
def test_input_is_any_table(tmp_path, name):
    (request,) = read_requests(write(tmp_path / name, INPUTS[name]))
    assert request[:3] == ("wug", [WHOLE], "")


@pytest.mark.parametrize("headings", ["", "word,sentence\n", "word,sentence,year\n"])
def test_an_unquoted_comma_never_gives_half_a_sentence(tmp_path, headings):
    path = write(tmp_path / "a.csv", f"{headings}wug,The wug, a bird, sings.\n")
    assert "quotation marks" in read_requests(path)[0].fault


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "wug\n\ufeffdax tree\t3\n"),
        ("b.csv", "wug,3\ndax tree,4\n"),
        ("c.csv", 'count;Word\n3;wug\n4;"dax tree"\n'),
        ("d.csv", "word\nwug\ndax tree\n"),
        ("r.csv", '"","x"\n"1","wug"\n"2","dax tree"\n'),
        ("s.csv", "wug,dax tree\n"),
        ("t.json", '{"words": ["wug", "dax tree"]}'),
        ("e.xlsx", [["wug"], [], ["dax tree"]]),
        ("f.json", '["wug", "dax tree"]'),
        ("g.jsonl", '{"word": "wug"}\n{"word": "dax tree", "count": 3}'),
    ],
)
def test_a_word_list_is_any_table(tmp_path, name, content):
    assert read_words(write(tmp_path / name, content)) == ["wug", "dax tree"]


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("a.html", "Hi", "HTML"),
        ("a.txt", "<!DOCTYPE html>\n<html><p>Hi</p>", "HTML"),
        ("a.txt", r"{\rtf1\ansi Hi}", "RTF"),
        ("a.docx", b"PK\x03\x04\0", "word processor"),
        ("a.pdf", b"%PDF-1.4\xff", "PDF"),
        ("a.zip", b"PK\x03\x04\0", "archive"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nHi\n", "subtitles"),
        ("a.xml", "<corpus><s>Hi</s></corpus>", "XML"),
        ("a.mrg", "( (S (NP (NNS Dogs)) (VP (VBP bark))))", "Penn Treebank"),
        ("a.txt", "nsubj(bark-2, Dogs-1)\nroot(ROOT-0, bark-2)\n", "Stanford"),
        ("a.conll", "EU NNP B-NP B-ORG\nrejects VBZ B-VP O\nit PRP B-NP O\n", "CoNLL-2003"),
        ("a.txt", "-DOCSTART- -X- O O\n", "CoNLL-2003"),
        ("a.conll", "#begin document (a); part 000\na 0 0 Dogs NNS\n", "CoNLL-2012"),
        ("a.conll", "Dogs\tNNS\t2\tnsubj\nbark\tVBP\t0\troot\n", "MaltParser"),
        ("a.vrt", "<s>\nDogs\tNNS\tdog\nbark\tVBP\tbark\n.\tSENT\t.\n", "tagger's columns"),
        ("a.txt", "The/DT dog/NN barks/VBZ at/IN a/DT cat/NN ./.", "word/TAG"),
        ("a.conll", "0\tbark\t_\t_\t_\t_\t0\troot\t_\t_\n", "counts words from 1"),
        ("a.conll", "1 Dogs dog\n", "global.columns"),
        ("a.conllu", "1\tDogs" + "\t_" * 8 + "\n", "only tokens"),
    ],
)
def test_another_format_is_refused_by_its_name(tmp_path, name, content, format):
    with pytest.raises(FsldepError, match=format):
        lines(write(tmp_path / name, content))


@pytest.mark.parametrize(
    "text",
    [
        "<3 you all",
        "(So (he said) it was)",
        "[1] See above.",
        "1 In it God made 7 days of all rest",
    ],
)
def test_prose_that_only_resembles_a_format_is_prose(tmp_path, text):
    assert lines(write(tmp_path / "a.txt", f"{text}\n2 And so on.\n"))[0] == text


DIALECTS = {
    "x": "{0}\t{1}\t_\tN\tN\t_\t{2}\t{3}",
    "corenlp": "{0}\t{1}\tlemma\tNN\tO\t{2}\t{3}",
    "spaces": "{0} {1}  _ N N _ {2} {3} _ _",
    "2009": "{0}\t{1}\t_\t_\tN\tN\t_\t_\t{2}\t1\t{3}\tdep\t_\t_\tA0",
    "2009 predicted": "{0}\t{1}\t_\t_\t_\tN\t_\t_\t_\t{2}\t_\t{3}\t_\t_",
    "plus": "{0}\t{3}\t{2}\t{1}",
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", ["a.conll", "a.txt"])
def test_conll_dialects(tmp_path, dialect, name):
    words = [(1, "Dogs", 2, "nsubj"), (2, "bark", 0, "ROOT")]
    text = "# global.columns = ID DEPREL HEAD FORM\n" * (dialect == "plus")
    text += ("".join(DIALECTS[dialect].format(*word) + "\n" for word in words) + "\n") * 2
    expected = [Sentence(["Dogs", "bark"], [1, 1], ["nsubj", "root"])] * 2
    assert lines(write(tmp_path / name, text)) == fsldep.read_conllu(tmp_path / name) == expected


def test_wikiextractors_json_loses_its_escapes_and_other_json_keeps_them(tmp_path):
    text = 'Salt &amp; pepper &lt; 3.__NOTOC__\n&lt;templatestyles src="a.css"/&gt;'
    record = {"id": "1", "revid": "2", "url": "?curid=1", "title": "Salt", "text": text}
    assert lines(write(tmp_path / "a.json", json.dumps(record))) == ["Salt & pepper < 3."]
    assert lines(write(tmp_path / "b.json", '{"text": "Type &amp; here"}')) == ["Type &amp; here"]


@pytest.mark.parametrize("namespaces", [True, False])
@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("A [[File: x.png|thumb|a [[cup]]]]cat.", "A cat."),
        ("A [[image : x|thumb|cup]]cat.", "A cat."),
        ("A [[Bild:x.JPG|mini|Tasse]]cat.", "A cat."),
        ("A cat.[[Kategorie:Tier]]", "A cat."),
        ("A cat.\n[[Thể loại:Mèo]]", "A cat."),
        ("A cat.[[fr:Chat]][[zh-min-nan:Niau]]", "A cat."),
        ("A [[wikt:cat|cat]] and a [[wikt:dog]].", "A cat and a dog."),
        ("See [[3:10 to Yuma]] or [[Alien: Covenant]].", "See 3:10 to Yuma or Alien: Covenant."),
        ("See [[:Category:Cats|cats]] and [[:fr:Chat]].", "See cats and Chat."),
        ("__NOTOC__\nA __KEIN_INHALTSVERZEICHNIS__cat's __init__.", "A cat's __init__."),
    ],
)
def test_mediawikis_links_and_switches(tmp_path, markup, shown, namespaces):
    listed = '<namespace key="6">Datei</namespace><namespace key="14">Kategorie</namespace>'
    site = f"<siteinfo><namespaces>{listed}</namespaces></siteinfo>" * namespaces
    page = f"<page><revision><text>{escape(markup)}</text></revision></page>"
    assert lines(write(tmp_path / "a.xml", f"<mediawiki>{site}{page}</mediawiki>")) == [shown]
