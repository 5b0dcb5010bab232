"""A harvest corrects its vectors by its corpus's known words, and shows what its export gives."""

import dataclasses
import json
import logging

import numpy as np
import pytest
import toy
from conftest import command, poison, write
from gensim.models import KeyedVectors
from test_confidence import Topics, flat

import fsldep
from fsldep.evaluation.statistics import rank_true_words
from fsldep.fewshot import Additive
from fsldep.fewshot.base import with_settings
from fsldep.fewshot.registry import prepare_method
from fsldep.inference.correction import fingerprint_method
from fsldep.inference.result import join_harvest
from fsldep.space import unit

pytestmark = pytest.mark.slow

HIDDEN = range(1000, 1200)  # so that most topics have two


class Domain(Topics):
    """Its sentences all have the same few words of jargon. The HIDDEN words have new names."""

    def __init__(self, folder, purity=0.6, jargon=3):
        super().__init__(purity)
        self.jargon = self.words[200 : 200 + jargon] * 3
        self.names = [f"new{self.words[row]}" for row in HIDDEN]
        parses = [each for row in range(600, 1200) for each in self.use(row)]
        self.corpus = write(folder / "corpus.conllu", toy.to_conllu(parses))

    def use(self, row):
        name = f"new{self.words[row]}" if row in HIDDEN else self.words[row]
        return [flat(name, *each.words[1:], *self.jargon) for each in self.sentences(row, 5)]

    def rank(self, results):
        vectors = {each.word: each.vector for each in results}
        inferred = np.array([vectors[name] for name in self.names])
        return np.median(rank_true_words(inferred, np.array(HIDDEN), self.space.vectors))


@pytest.fixture(scope="module")
def domain(tmp_path_factory):
    return Domain(tmp_path_factory.mktemp("domain"))


@pytest.fixture(scope="module")
def results(domain):
    return domain.space.harvest(domain.corpus)


def test_the_correction_takes_away_what_a_domains_words_share(domain, results):
    plain = domain.space.infer_many({each.word: each._parses for each in results})
    assert domain.rank(results) < domain.rank(plain) / 2
    before, after = (
        np.linalg.norm(unit(np.array([each.vector for each in some])).mean(0))
        for some in (plain, results)
    )
    assert after < before / 2
    assert "correction" in results[0].description and "correction" not in plain[0].description


def test_the_gain_is_printed_as_it_is_for_new_words(domain, caplog):
    with caplog.at_level(logging.INFO, "fsldep"):
        rank = domain.rank(domain.space.harvest(domain.corpus))
    (message,) = (each for each in caplog.messages if "corrected by 400 known words" in each)
    assert float(message.split(" to ")[1].split(",")[0]) == pytest.approx(rank, abs=2)


def test_sentences_of_random_words_get_no_correction(tmp_path, caplog):
    placebo = Domain(tmp_path, purity=0, jargon=0)  # which would seem to gain on its own words
    with caplog.at_level(logging.INFO, "fsldep"):
        results = placebo.space.harvest(placebo.corpus)
    assert "show no clear gain" in caplog.text
    assert placebo.space.extended(results).correction is None


def test_a_corpus_with_few_known_words_gets_none(domain, tmp_path):
    parses = [each for row in [*range(600, 605), 1100] for each in domain.use(row)]
    (result,) = domain.space.harvest(write(tmp_path / "few.conllu", toy.to_conllu(parses)))
    assert result.correction is None


def test_a_listed_words_own_vector_plays_no_part(domain):
    word = domain.words[700]
    space = dataclasses.replace(domain.space, context_vectors=domain.space.vectors)
    moved = dataclasses.replace(space, vectors=np.nan_to_num(poison(space, [word]).vectors, nan=1))
    first, second = (each.harvest(domain.corpus, [word])[0] for each in (space, moved))
    assert first.correction and unit(first.vector) @ unit(second.vector) > 0.999


def test_the_extended_space_corrects_later_words_by_the_same_method(domain, results, tmp_path):
    domain.space.extended(results).save(tmp_path / "out")
    saved, first = fsldep.load(tmp_path / "out"), results[0]
    again = saved.infer(first.word, first._parses)
    assert again.vector == pytest.approx(first.vector, abs=1e-5)
    assert again.confidence == pytest.approx(first.confidence, abs=0.15)
    assert saved.infer(first.word, first._parses, Additive()).correction is None
    plain = domain.space.infer(first.word, first._parses)
    assert again.explain().contributions != plain.explain().contributions


def test_a_correction_is_not_for_a_later_fit(learned_run):
    space = fsldep.load(learned_run)
    method, fitted = prepare_method(space, "alacarte"), space.fits["alacarte"]
    weights = {name: 2 * array for name, array in fitted.weights.items()}
    refitted = space.with_fit("alacarte", fitted._replace(weights=weights))
    assert fingerprint_method(space, method) != fingerprint_method(refitted, method)


def test_a_stored_correction_outlasts_a_new_setting(domain):
    @with_settings
    class Later(Additive):
        __module__ = Additive.__module__  # as in a later release
        novelty: int = 1

    found = [fingerprint_method(domain.space, m) for m in (Additive(), Later(), Later(novelty=2))]
    assert found[0] == found[1] != found[2]


def test_the_neighbours_that_are_shown_are_the_exports(domain, results, tmp_path, capsys):
    domain.space.save(tmp_path / "space")
    least = ["--min-confidence", results[60].confidence, "--json"]
    command("harvest", tmp_path / "space", domain.corpus, "--out", tmp_path / "out", *least)
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    command("export", tmp_path / "out", tmp_path / "some.kv")
    domain.space.extended(results).export(tmp_path / "all.kv")
    shown = {
        "some.kv": {each["word"]: [n["word"] for n in each["neighbours"]] for each in printed},
        "all.kv": {each.word: [word for word, _ in each.neighbours(5)] for each in results},
    }
    for name, neighbours in shown.items():
        exported = KeyedVectors.load(str(tmp_path / name))
        for word, own in neighbours.items():
            assert own == [other for other, _ in exported.most_similar(word, topn=5)]


def test_a_map_draws_a_new_word_once_where_it_is_anothers_neighbour(domain):
    twins = {
        name: [s._replace(words=[name, *s.words[1:]]) for s in domain.use(700)] for name in "ab"
    }
    results = domain.space.infer_many(twins)
    joined = join_harvest(results, lambda: domain.space.extended(results))
    drawn = domain.space.map(joined, neighbours=3)
    assert 1 in drawn.links[0] and "b" not in drawn.labels
