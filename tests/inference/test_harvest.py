"""Finding a domain's terms in its corpus."""

import pytest
import toy
from conftest import command, write

import fsldep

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


def test_harvest_finds_terms_with_digits_and_hyphens_and_no_amounts(space, tmp_path):
    terms = ["HTLV-1", "22q11.2", "X-linked", "COL2A1", "non-small-cell", "HTLV-I/II"]
    lines = [ANIMAL.format(each) for each in [*terms, "1990s", "2.5mg", "5-year-old", "wug - dax"]]
    found = harvested(space, tmp_path, lines, min_count=1)
    assert {each.lower() for each in terms[:5]} <= found.keys()
    assert not {"1990s", "2.5mg", "5-year-old", "wug-dax", "small-cell"} & found.keys()
    assert {each.status for each in found.values()} == {"ok"}


def test_harvest_finds_phrases_on_request(space, tmp_path):
    rng = toy.random.Random(0)
    lines = [
        " ".join(toy.sentence(rng, 0, w).words)
        for w in ["bone marrow", "red blood cell", None, None] * 12
    ]
    lines += [
        f"The {word} is in a {noun}."
        for word in ("bone marrow", "red blood cell")
        for noun in toy.NOUNS[1]
    ]
    lines += ["Copyright notice applies."] * 20
    assert not any(" " in word for word in harvested(space, tmp_path, lines))
    found = harvested(space, tmp_path, lines, phrases=True, min_count=8)
    assert {word for word in found if " " in word} == {"bone marrow", "red blood cell"}


def test_harvest_sorts_by_confidence_and_can_cut_there(space, tmp_path, capsys):
    rng = toy.random.Random(0)
    lines = [
        " ".join(toy.sentence(rng, t, w).words) for t, w in [(0, "wug"), (1, "dax"), (2, "fep")] * 3
    ]
    found = harvested(space, tmp_path, [*lines, "A zup is near."], min_count=1)
    chances = [each.confidence for each in found.values()]
    assert chances == sorted(set(chances), reverse=True)
    least = ["--min-count", 1, "--min-confidence", chances[1], "--map", tmp_path / "map.png"]
    command("harvest", space.folder, tmp_path / "corpus.txt", "--out", tmp_path / "out", *least)
    assert fsldep.load(tmp_path / "out").words[len(space.words) :] == list(found)[:2]
    assert "2 below --min-confidence" in capsys.readouterr().err
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("count", "said"), [(1, "Added 1 word ("), (23, "shows 20 of 23 words")])
def test_a_harvest_says_when_its_table_is_cut_short(space, tmp_path, capsys, count, said):
    corpus = write(tmp_path / "a.txt", "\n".join(ANIMAL.format(f"wug{n}") for n in range(count)))
    words = write(tmp_path / "words.txt", "\n".join(f"wug{n}" for n in range(count)))
    command("harvest", space.folder, corpus, "--words", words, "--out", tmp_path / "out")
    printed = "".join(capsys.readouterr())
    assert said in printed
    assert ("--json has all" in printed) == (count > 20)


def test_a_listed_word_that_the_corpus_lacks_gets_no_vector_from_its_spelling(
    learned_run, tmp_path
):
    space, method = fsldep.load(learned_run), "dep_alacarte_spelling"
    corpus = write(tmp_path / "text.txt", "The furry wug chases a cat.")
    assert space.infer("horses", method=method).status == "spelling_only"
    results = space.harvest(corpus, ["wug", "horses"], method=method)
    assert [each.status for each in results] == ["ok", "word_not_found"]
    assert results[1].message == "The corpus does not have the word."
    (mistyped,) = space.infer_many({"horses": "The hroses chase a cat."}, method)
    assert mistyped.status == "word_not_found"
