"""The senses that `change` finds among a word's uses, and their shares of the periods."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import command
from test_compare import ANIMALS, FRUIT, VEHICLES, Page, said, topics

import fsldep
from fsldep.analysis.senses import choose_slack, compute_damping, find_senses
from fsldep.analysis.texts import Concordance
from fsldep.space import unit


def draw_uses(sizes, seed=0):
    """Noisy uses of some senses, whose cosines within one sense are about 0.2."""
    random = np.random.default_rng(seed)
    senses = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return unit(5 * np.eye(100)[senses] + random.normal(size=(len(senses), 100))), senses


@pytest.mark.parametrize("sizes", [[100, 60], [90, 50, 20], [1500, 900]])
def test_planted_senses_are_found_with_the_largest_first(sizes):
    vectors, senses = draw_uses(sizes)
    found = find_senses(vectors)
    assert found.max() == len(sizes) - 1
    assert np.mean(found == senses) > 0.9


@pytest.mark.parametrize("sizes", [[1], [6], [16], [40], [400], [190, 4], [7, 7]], ids=str)
def test_noise_and_a_few_strays_make_no_further_sense(sizes):
    assert not any(find_senses(draw_uses(sizes, seed)[0]).any() for seed in range(5))


def test_uses_with_nothing_in_common_are_not_cut_into_senses():
    noise = unit(np.random.default_rng(0).normal(size=(200, 300)))
    assert not find_senses(noise).any()


def test_senses_must_differ_more_where_the_ordinary_uses_stand_beside_the_word():
    def place(rows, start):
        return Concordance("", np.array([(row, start, start + 3) for row in rows]))

    uses, rows = place(range(10), 50), range(10)
    beside = choose_slack(place(rows, 10), uses)
    elsewhere = choose_slack(place(range(10, 20), 10), uses)
    assert choose_slack(place(rows, 5000), uses) == elsewhere
    assert elsewhere < choose_slack(place(range(5, 15), 90), uses) < beside
    random = np.random.default_rng(0)
    faint = unit(4.5 * np.eye(300)[np.arange(400) % 2] + random.normal(size=(400, 300)))
    assert find_senses(faint, elsewhere).any()
    assert not find_senses(faint, beside).any()


def test_a_direction_along_which_all_words_vary_neither_hides_a_sense_nor_makes_one():
    """It may be a noun's gender, which all its uses share, or the style of each sentence."""
    random, direction = np.random.default_rng(0), np.eye(100)[-1]
    ordinary = unit(random.normal(size=(2000, 100)) * (1 + 6 * direction))
    damping = compute_damping(ordinary, np.arange(2000), [])
    two, senses = draw_uses([100, 60])
    gendered = unit(two + 0.6 * direction)
    assert not find_senses(gendered).any()
    assert np.mean(find_senses(unit(gendered @ damping)) == senses) > 0.9
    one = unit(draw_uses([160])[0] + 0.6 * random.normal(size=(160, 1)) * direction)
    assert find_senses(one).any()
    assert not find_senses(unit(one @ damping)).any()


def test_a_table_of_one_words_sentences_damps_their_grammar_and_not_their_senses():
    """Each row's ordinary words share the topic of its sense."""
    random, grammar = np.random.default_rng(0), np.eye(100)[-1]
    two, senses = draw_uses([100, 60])
    rows = np.arange(160).repeat(12)
    noise = random.normal(size=(len(rows), 100)) * (1 + 6 * grammar)
    damping = compute_damping(unit(8 * np.eye(100)[senses[rows]] + noise), rows, np.arange(160))
    assert np.mean(find_senses(unit((two + 0.6 * grammar) @ damping)) == senses) > 0.9


@pytest.mark.parametrize("count", [0, 1, 5])
def test_nothing_is_damped_if_no_ordinary_use_has_another_beside_it(count):
    rows = np.arange(count)
    assert (compute_damping(np.eye(8)[rows], rows, rows) == np.eye(8)).all()


@pytest.fixture(scope="module")
def letters():
    """A wug is an animal at first, and later mostly a vehicle. A dax is always a fruit."""
    rng = random.Random(0)
    uses = [("early", ANIMALS, "wug")] * 20 + [("<b>$x^$", ANIMALS, "wug")] * 5
    uses += [("<b>$x^$", VEHICLES, "wug")] * 15
    for wave in ("early", "<b>$x^$"):
        uses += [(wave, FRUIT, "dax")] * 20 + [(wave, topic, "fep") for topic in range(3, 6)] * 7
    return pd.DataFrame({"wave": wave, "text": said(rng, *use)} for wave, *use in uses)


def test_change_gives_each_senses_name_shares_and_rows(runs, letters):
    found = fsldep.load(runs["skipgram"]).change(letters, ["wug", "dax"], by="wave")
    animal, vehicle, fruit = found.attrs["senses"]
    assert [each["word"] for each in (animal, vehicle, fruit)] == ["wug", "wug", "dax"]
    assert [topics(each["name"].split(", ")) for each in (animal, vehicle)] == [{0}, {1}]
    assert vehicle["shares"] == {"early": 0, "<b>$x^$": 0.75}
    assert animal["shares"] == {"early": 1, "<b>$x^$": 0.25}
    assert vehicle["rows"] == [*range(26, 41)]
    assert vehicle["quotations"][0]["row"] in vehicle["rows"]


def test_senses_are_found_after_the_damping_from_ordinary_words(runs, letters, monkeypatch):
    given = []

    def damp_everything(ordinary, rows, own_rows):
        given.append(own_rows.tolist())
        return np.zeros((ordinary.shape[1],) * 2)

    monkeypatch.setattr("fsldep.analysis.senses.compute_damping", damp_everything)
    found = fsldep.load(runs["skipgram"]).change(letters, ["wug"], by="wave", max_uses=18)
    assert len(found.attrs["senses"]) == 1
    assert given == [[*range(40)]]


def test_change_uses_the_slack_that_suits_the_word(runs, letters, monkeypatch):
    monkeypatch.setattr("fsldep.analysis.senses.choose_slack", lambda ordinary, uses: 100)
    found = fsldep.load(runs["skipgram"]).change(letters, ["wug"], by="wave")
    assert len(found.attrs["senses"]) == 1


def test_the_command_prints_and_draws_the_senses(runs, letters, tmp_path, capsys):
    letters.to_csv(table := tmp_path / "letters.csv")
    options = ["--words", "wug", "dax", "--by", "wave", "--report", tmp_path / "r.html"]
    command("change", runs["skipgram"], table, *options)
    shown, page = capsys.readouterr().out, Page(tmp_path / "r.html")
    assert "wug, sense 2: " in shown
    assert all("0% (0) in early; 75% (15) in <b>$x^$" in each for each in (shown, page.text))
    assert page.text.count("Share of the period's uses") == 1
    assert page.text.count("No separate senses of dax were found") == 1
    assert "b" not in page.tags
    command("change", runs["skipgram"], table, *options, "--overwrite", "--max-uses", 7)
    assert "too few uses of wug to tell senses apart" in Page(tmp_path / "r.html").text


def test_german_nouns_are_ranked_with_their_capitals(runs, letters):
    space = replace(fsldep.load(runs["skipgram"]), language="de")
    table = letters.assign(text=letters.text.str.replace("wug", "Wug"))
    assert {"Wug", "dax"} <= {*space.change(table, by="wave", min_count=40).word}


def test_periods_in_which_no_word_is_tested_are_named(runs, letters):
    space = fsldep.load(runs["skipgram"])
    thin = pd.concat([letters, letters[:2].assign(wave="last", text=letters.text[:2] + " again")])
    note = "No word has enough uses to be tested in: last."
    assert note in space.change(thin, ["wug"], by="wave").attrs["design"]
    assert note[:20] not in str(space.change(letters, ["wug"], by="wave").attrs["design"])


def test_change_takes_the_network_where_the_space_holds_it(learned_run, letters):
    space = fsldep.load(learned_run)
    space = space.with_fit("dep_alacarte", space.fits["dep_alacarte"]._replace(priority=0))
    assert space.change(letters, ["wug"], by="wave").attrs["method"] == "dep_alacarte"
