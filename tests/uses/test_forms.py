"""A word's other forms, and uses that are given by their offsets."""

import json

import pytest
from conftest import command, write

import fsldep
from fsldep import Use
from fsldep.uses.finding import Finder

ANIMAL, VEHICLE = (
    "The furry {} chases a cat near the horse.",
    "The rusty {} tows a bus near the tram.",
)


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["skipgram"])


def harvested(space, folder, lines, *words, **options):
    results = space.harvest(write(folder / "corpus.txt", "\n".join(lines)), *words, **options)
    return {each.word: each for each in results}


def test_inflections_count_on_request(space, tmp_path):
    lines = [ANIMAL.format(form) for form in ("red blood cell", "Red blood cells", "mice", "wugs")]
    words = ["red blood cell", "mouse", "wug"]
    for inflections, counts in {False: [1, 0, 0], True: [2, 1, 1]}.items():
        found = harvested(space, tmp_path, lines, words, inflections=inflections)
        assert [len(each.sentences) for each in found.values()] == counts
    assert space.infer("mouse", lines, inflections=True).vector == pytest.approx(
        found["mouse"].vector
    )


def test_a_use_can_be_given_by_its_offsets(space, tmp_path, capsys):
    text = f"  {ANIMAL.format('wugs')} {VEHICLE.format('wugs')}"
    start = text.rindex("wugs")
    result = space.infer("wug", Use(text, start, start + 4))
    assert result.vector == pytest.approx(space.infer("wug", VEHICLE.format("wug")).vector)
    table = write(
        tmp_path / "uses.csv",
        f'word,text,start,end\nwug,"{text}",{start},{start + 4}\nfep,A.,5,9\n',
    )
    command("infer", space.folder, "--input", table, "--json")
    good, bad = map(json.loads, capsys.readouterr().out.splitlines())
    assert (good["sentences"], bad["status"]) == (result.sentences, "bad_input")


@pytest.mark.parametrize("word", ["Haus", "haus", "Häuser"])
def test_a_german_noun_is_not_taken_for_a_verb(word):
    found = Finder([word], "de").find("Sie hausen im Haus, in Häusern und im HAUS.")
    assert [use.form for _, use in found] == ["Haus", "Häusern", "HAUS"]


def test_a_miss_says_if_inflections_would_have_found_the_word(space, tmp_path, caplog):
    line, hint = "The furry mice chase a cat near the horse.", "is there as 'mice'"
    table = write(tmp_path / "table.csv", f"year,text\n1,{line}\n2,{line}\n")
    for word, is_hinted in {"mouse": True, "wug": False}.items():
        (inferred,) = space.infer_many({word: line})
        found = harvested(space, tmp_path, [line], [word])[word]
        caplog.clear()
        with pytest.raises(fsldep.FsldepError, match="too few uses"):
            space.change(table, word, by="year")
        assert inferred.status == found.status == "word_not_found"
        assert {hint in text for text in (inferred.message, found.message, caplog.text)} == {
            is_hinted
        }
