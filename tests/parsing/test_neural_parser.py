"""Training, distilling and using the fast parser, through the commands."""

import gzip
import io
import shutil
import sys
from collections import Counter

import numpy as np
import pytest
import toy
from conftest import PARSER, command, metrics, prepared, refusal, run

import fsldep
from fsldep.core.sentence import Sentence
from fsldep.parsing.interface import check_labels, find_parser
from fsldep.runtime.parser_training import _drop_punctuation

pytestmark = pytest.mark.slow

QUICK = ["dim=16", "tagger.hidden=32", "parser.hidden=32", "trainer=cpu"]
QUICK += [
    f"{part}.fit.{each}" for part in ("tagger", "parser") for each in ("epochs=3", "rate=0.01")
]
QUICK += ["tagger.fit.batch_size=128", "parser.fit.batch_size=128"]
TAGS = ["DET", "ADJ", "NOUN", "VERB", "DET", "NOUN", "ADP", "DET", "NOUN", "PUNCT"]


def universal(parse):
    """A toy sentence as Universal Dependencies would have it."""
    labels = ["det", "amod", "nsubj", "root", "det", "obj", "case", "det", "obl", "punct"]
    return Sentence(parse.words, [2, 2, 3, 3, 5, 3, 8, 8, 3, 3], labels)


def treebank(count, seed):
    lines = toy.to_conllu(map(universal, toy.sentences(count, seed))).split("\n")
    rows = [line.split("\t") for line in lines]
    return "\n".join("\t".join([*r[:3], TAGS[int(r[0]) - 1], *r[4:]]) if r[0] else "" for r in rows)


def training(folder, out, *more):
    files = [f"treebank.{name}={folder / name}" for name in ("train", "dev")]
    return ["train_parser", *files, "language=en", *QUICK, f"out={out}", *more]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parser")
    (folder / "train").write_text(treebank(300, seed=0))
    (folder / "dev").write_text(treebank(30, seed=1).replace("dog", "hound"))
    command(
        "train-parser", *training(folder, folder / "run", f"treebank.test={folder / 'dev'}")[1:]
    )
    return folder / "run"


def parsed(capsys, *arguments):
    capsys.readouterr()
    command("parse", *arguments, "--workers=1")
    return capsys.readouterr().out


def test_it_learns_and_scores_each_split(trained):
    scores = metrics(trained)
    assert scores["dev/gold_tags/las"] == scores["test/own_tags/las"] == 100
    assert scores["dev/own_tags/unknown_tokens"] > 0
    assert "already holds a run" in refusal(*training(trained.parent, trained))


def test_raw_text_becomes_conllu(trained, tmp_path, capsys, monkeypatch):
    gold = treebank(2, seed=5)
    text = " ".join(" ".join(parse.words[:-1]) + "." for parse in toy.sentences(2, seed=5))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-8-sig"))))
    assert parsed(capsys, trained / "parser", "-") == gold


def test_conllu_keeps_its_tokens_and_other_lines_and_gets_new_tags(trained, tmp_path, capsys):
    span = "1-2\tThe old\t_\t_\t_\t_\t_\t_\t_\tSpaceAfter=No\n"
    gold = f"# text = e.g. 1.5\n{span}{treebank(2, seed=5)}".replace("\t_\tDET", "\tlemma\tDET")
    rows = [line.split("\t") for line in gold.split("\n")]
    bare = [[*r[:3], "X", *r[4:6], "_", "_", *r[8:]] if r[0].isdecimal() else r for r in rows]
    (tmp_path / "in").write_bytes("\r\n".join(map("\t".join, bare)).rstrip().encode())
    assert parsed(capsys, trained, tmp_path / "in") == gold
    assert parsed(capsys, trained, tmp_path / "in", "--keep-tags").count("\tX\t") == 20


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("", []),
        ("zzz", [1]),
        ("🙂 <b> qux", [5]),
        ("wug " * 250, [250]),
        ("wug " * 1000, [40] * 25),
    ],
)
def test_anything_parses_to_trees(trained, tmp_path, text, lengths):
    (tmp_path / "in").write_text(text, encoding="utf-8")
    command("parse", trained, tmp_path / "in", "--out", tmp_path / "out")
    found = fsldep.read_conllu(tmp_path / "out")
    assert [len(parse.words) for parse in found] == lengths
    assert all(parse.labels.count("root") == 1 for parse in found)
    with pytest.raises(SystemExit, match="exists"):
        command("parse", trained, tmp_path / "in", "--out", tmp_path / "out")
    assert len(find_parser(str(trained)).parse_each(["", text])[1]) == len(lengths)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t0\troot", "\t3\troot", "line 1: the heads form a cycle"),
        ("\t4\tobj", "\t0\tobj", "line 6: the sentence has a second root"),
        ("\tADJ\t", "\t_\t", "line 2: the word has no tag"),
        ("\t3\tdet", "\t_\t_", "line 1: HEAD '_'"),
        (treebank(1, seed=0), "# nothing\n", "line 1: there are no trees"),
    ],
    ids=["cycle", "two roots", "no tag", "no head", "empty"],
)
def test_a_bad_treebank_names_file_and_line(trained, tmp_path, old, new, message):
    (tmp_path / "bad").write_text(treebank(1, seed=0).replace(old, new))
    app = training(trained.parent, tmp_path / "out", f"treebank.train={tmp_path / 'bad'}")
    assert f"bad, {message}" in refusal(*app)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("language=klingon", "no tokenizer"),
        ("tagger.combine=product", "Choose from: concatenate"),
        ("parser.fit.epochs=0", "parser.fit.epochs is 0"),
        ("treebank.dev=null", "treebank.dev is not set"),
        ("pretrained.fewshot=additive", "needs pretrained.vectors"),
    ],
)
def test_a_bad_setting(trained, tmp_path, setting, cause):
    assert cause in refusal(*training(trained.parent, tmp_path, setting))


def test_embeddings_start_from_a_space_and_from_few_shot_vectors(trained, runs, tmp_path, capsys):
    start = [f"pretrained.vectors={runs['skipgram']}", "pretrained.fewshot=dep_additive"]
    run(*training(trained.parent, tmp_path, *start, "tagger.combine=weighted"))
    assert "Inferred 1 of the 1 words" in capsys.readouterr().out
    assert metrics(tmp_path)["dev/own_tags/las_novel"] == 100


def test_it_serves_a_corpus_its_benchmarks_and_inference(trained, small, tmp_path, monkeypatch):
    text = tmp_path / ".text"
    text.write_text(" ".join(" ".join(parse.words) for parse in toy.sentences(3000)))
    monkeypatch.chdir(trained.parent)
    settings = [f"data.path={text}", "data.parser=run", "data.workers=1"]
    run("train", *small, *settings, f"out={tmp_path}")
    monkeypatch.chdir(tmp_path)
    space = fsldep.load(tmp_path)
    assert space.parser == str(tmp_path / "space" / "parser")
    assert "obl" in space.labels
    assert metrics(tmp_path)["dep_additive/crw/4"] > 0.45
    result = space.infer("wug", "The furry wug chases a cat near the dog.", "dm_additive")
    assert toy.TOPIC_OF[result.neighbours(1)[0][0]] == 0


def test_a_parser_with_other_labels_is_refused(trained, small, runs, tmp_path):
    space, message = runs["depmatrix"], "different sets of labels"
    with pytest.raises(fsldep.FsldepError, match=f"{message}: .* obj, obl, .* dobj, pobj"):
        fsldep.load(space, parser=str(trained))
    other = f"data.parser={trained}"
    assert message in refusal("evaluate", f"space={space}", other, f"out={tmp_path / 'a'}")
    assert message in refusal("train", *small, other, f"out={tmp_path / 'b'}")

    corpus = f"data.path={trained.parent / 'train'}"
    run("train", *small, corpus, "evaluation.benchmarks=[]", f"out={tmp_path / 'c'}")
    with pytest.raises(fsldep.FsldepError, match=message):
        fsldep.load(tmp_path / "c").infer("wug", "A wug bites the dog.", "dm_additive")


def test_a_distilled_parser_agrees_with_its_teacher(tmp_path):
    texts = [" ".join(parse.words) for parse in toy.sentences(450)]
    (tmp_path / ".text").write_text("\n".join(texts))
    corpus = [f"data.path={tmp_path / '.text'}", "data.workers=1", "tokens=4000"]
    command("distil", *corpus, *QUICK, f"out={tmp_path}")
    train, dev = (
        prepared(tmp_path / "treebank" / f"{n}.conllu").shards[0] for n in ("train", "dev")
    )
    assert len(train) + len(dev) == 400
    styles = Counter((each.words[0], len(each.words)) for each in train)
    assert styles.keys() == {("The", 10), ("the", 10), ("the", 9)}  # as written, lower case, bare
    assert 0.6 < styles["The", 10] / len(train) < 0.8
    assert {each.words[0] for each in dev} == {"The"}
    student, teacher = (
        find_parser(name).parse_text(texts[400:]) for name in (str(tmp_path), PARSER)
    )
    assert np.mean(student.heads == teacher.heads) > 0.85
    assert "tokens has changed" in refusal(
        "distil", *corpus, "tokens=9", "resume=true", f"out={tmp_path}"
    )


def test_the_other_arcs_stay_when_punctuation_is_dropped():
    parse = Sentence(["(", "so", ",", "we", "-", "ran"], [5, 5, 5, 4, 5, 5], [*"abcdef"])
    bare = Sentence(["so", "we", "-", "ran"], [3, 2, 3, 3], [*"bdef"])
    assert _drop_punctuation(parse, [*range(6)]) == (bare, [1, 3, 4, 5])


def test_a_store_takes_its_moved_parser(trained, small, tmp_path):
    parser = shutil.copytree(trained / "parser", tmp_path / "old")
    store = prepared(trained.parent / "train", parser=str(parser))
    app = ["train", *small, f"data.path={store.folder}", f"out={tmp_path / 'run'}"]
    moved = parser.rename(tmp_path / "new")
    assert "If it has moved" in refusal(*app)
    run(*app, f"data.parser={moved}")
    assert fsldep.load(tmp_path / "run").parser == str(tmp_path / "run" / "space" / "parser")


def test_french_from_treebank_to_a_new_word(real_data, tmp_path, capsys):
    dev, test = (real_data / "ud" / f"fr_gsd-ud-{name}.conllu.gz" for name in ("dev", "test"))
    files = [f"treebank.train={dev}", f"treebank.dev={test}", "trainer=cpu"]
    quick = ["dim=24", "parser.hidden=100", "tagger.fit.epochs=2", "parser.fit.epochs=3"]
    quick += ["parser.fit.batch_size=256", "parser.fit.rate=0.005"]
    run("train_parser", *files, *quick, f"out={tmp_path / 'french'}")
    assert metrics(tmp_path / "french")["dev/own_tags/las"] > 60

    lines = gzip.decompress(dev.read_bytes() + test.read_bytes()).decode().split("\n")
    text = "\n".join(line[9:] for line in lines if line.startswith("# text = "))
    (tmp_path / "texte").write_text(text, encoding="utf-8")
    command(
        "parse", tmp_path / "french", tmp_path / "texte", "--out", tmp_path / "c", "--workers=1"
    )
    corpus = ["data=files", f"data.path={tmp_path / 'c'}", f"data.parser={tmp_path / 'french'}"]
    model = [
        "model=joint",
        "model.dim=50",
        "model.subsample=1e-3",
        "model.threads=1",
        "trainer=cpu",
    ]
    run("train", *corpus, *model, "evaluation.every_n_epochs=0", f"out={tmp_path / 'run'}")
    scores, space = metrics(tmp_path / "run"), fsldep.load(tmp_path / "run")
    assert scores["dep_additive/heldout/4/mrr"] > 3 * scores["chance_mrr"]
    assert not [key for key in scores if "/dn/" in key]
    assert {"le", "qu'"} <= space.vocabulary.stop_words
    assert "the" not in space.vocabulary.stop_words

    result = space.infer("blorpe", "L'église de la blorpe est située dans le département.")
    shares = dict(result.explain().contributions[0])
    assert shares["L'"] == shares["dans"] == 0 < shares["département"]
    assert {"commune", "située", "département"} & {
        word for word, _ in result.neighbours(5, raw=True)
    }


def test_the_parser_that_comes_with_fsldep_is_small_and_parses_as_spacy_does():
    fast = find_parser("fast")
    assert sum(file.stat().st_size for file in fast.folder.iterdir()) < 15e6
    check_labels(fast, find_parser(PARSER).labels(), "spaCy")
    text = "The hungry wug chased a dax into the river"
    labels = ["det", "amod", "nsubj", "root", "det", "dobj", "prep", "det", "pobj"]
    for written in (f"{text}.", text.lower()):
        (parse,) = fast.parse_text([written])
        assert (parse.heads[:9], parse.labels[:9]) == ([2, 2, 3, 3, 5, 3, 3, 8, 6], labels)


def test_a_users_own_folder_named_fast_wins_but_not_over_a_stored_name(tmp_path, monkeypatch):
    stored = find_parser("fast").name
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fast").mkdir()
    assert find_parser("fast").name == stored
    shutil.copytree(find_parser(stored).folder, tmp_path / "fast" / "parser")
    assert find_parser("fast").folder == tmp_path / "fast" / "parser"
    assert find_parser(stored).name == stored
