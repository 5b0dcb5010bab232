"""The library within other programs: threads, spaCy's pipelines and fresh processes."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spacy
import toy
from conftest import PARSER, write
from spacy.tokens import Doc, DocBin

import fsldep
from fsldep.parsing import spacy_parser

TEXTS = ["The furry wug chases a cat near the horse.", "The rusty wug tows a bus near the tram."]


@pytest.mark.parametrize("method", ["dep_additive", "dep_alacarte_spelling"])
def test_threads_share_a_space_whose_parser_has_stopped_keeping_words(
    learned_run, monkeypatch, method
):
    space = fsldep.load(learned_run)
    monkeypatch.setattr(spacy_parser, "_KEPT_WORDS", 0)
    vocab = spacy_parser.SpacyParser(PARSER).pipeline().vocab

    def infer(n):
        text = TEXTS[n % 2].replace("wug", f"wug{n} of zq{n}x")
        return space.infer(f"wug{n}", [text] * 3, method).vector

    infer(0)
    kept = len(vocab.strings)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(infer, range(40)))
    assert np.array_equal(together, [*map(infer, range(40))])
    assert len(vocab.strings) == kept


@pytest.fixture(scope="module", params=["a space", "its own vectors"])
def nlp(request, runs, tmp_path_factory):
    if request.param == "a space":
        nlp = spacy.load(PARSER)
        nlp.add_pipe("fsldep", config={"space": str(runs["skipgram"])})
        return nlp
    fsldep.load(runs["skipgram"]).export(folder := tmp_path_factory.mktemp("x") / "nlp", "spacy")
    nlp = spacy.load(folder)
    nlp.add_pipe("fsldep")
    return nlp


def vectors(doc):
    return np.array([token.vector for token in doc])


@pytest.mark.slow
def test_vectors_come_back_from_other_processes(nlp):
    expected = [nlp(text) for text in TEXTS]
    assert not np.allclose(expected[0][2].vector, expected[1][2].vector)
    found = nlp.pipe(zip(TEXTS, expected, strict=True), as_tuples=True, n_process=2, batch_size=1)
    for doc, own in found:
        assert np.array_equal(vectors(doc), vectors(own)) and doc[2].has_vector
        assert doc.vector == pytest.approx(own.vector)


COPIES = {
    "pickle": lambda doc: pickle.loads(pickle.dumps(doc)),
    "copy": lambda doc: doc.copy(),
    "bytes": lambda doc: Doc(doc.vocab).from_bytes(doc.to_bytes()),
    "as_doc": lambda doc: doc[:].as_doc(copy_user_data=True),
    "from_docs": lambda doc: Doc.from_docs([doc, doc])[len(doc) :].as_doc(copy_user_data=True),
    "docbin": lambda doc: next(DocBin(store_user_data=True, docs=[doc]).get_docs(doc.vocab)),
}


@pytest.mark.filterwarnings("ignore:.*W109")
@pytest.mark.parametrize("way", COPIES)
def test_vectors_survive_each_way_of_copying_a_doc(nlp, way):
    doc = nlp(TEXTS[0])
    nlp(TEXTS[1])
    copy = COPIES[way](doc)
    assert np.array_equal(copy[2]._.fsldep_vector, doc[2].vector) and doc[2].vector.any()
    if way in ("pickle", "copy") or not (nlp.vocab.vectors.size or way == "docbin"):
        assert np.array_equal(vectors(copy), vectors(doc))
    assert np.array_equal(vectors(nlp.get_pipe("fsldep").restore(copy)), vectors(doc))


COMMANDS = {
    "report": "report {run} --out report --wandb name",
    "infer": "infer {run} wug dog___cat --explain --picture why.html",
    "harvest": "harvest {run} in.xlsx --column 2 --method additive --min-count 1 --out more",
    "export": "export {run} pipeline --format spacy",
    "prepare": "prepare data=files data.path=in.xlsx data.column=2 data.min_count=1",
    "doctor": "doctor",
    "evaluate": "evaluate space={run} fewshot=additive benchmark=heldout out=scores",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_works_in_a_fresh_process(learned_run, tmp_path, name):
    write(tmp_path / "in.xlsx", [["wug", TEXTS[0]]])
    arguments = [
        part.format(run=learned_run).replace("___", " ___ ") for part in COMMANDS[name].split()
    ]
    done = fresh(tmp_path, *arguments)
    assert done.returncode == 0 or (name == "doctor" and "To do:" in done.stdout), done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_so_do_the_parsers_commands(tmp_path):
    """`train` has fresh processes in test_packaging and test_ranks."""
    write(tmp_path / "a.txt", "\n".join(" ".join(each.words) for each in toy.corpus(120)))
    once = ["tagger.fit.epochs=1", "parser.fit.epochs=1", "data.workers=1"]
    for arguments in [
        ["distil", "data.path=a.txt", *once, "out=fast"],
        ["parse", "fast", "a.txt", "--out", "a.conllu", "--workers", "1"],
        [
            "train-parser",
            "treebank.train=a.conllu",
            "treebank.dev=a.conllu",
            *once[:2],
            "out=again",
        ],
    ]:
        done = fresh(tmp_path, *arguments)
        assert done.returncode == 0, done.stderr


def fresh(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "fsldep", *arguments],
        cwd=folder,
        env=os.environ | {"WANDB_MODE": "offline"},
        capture_output=True,
        text=True,
    )
