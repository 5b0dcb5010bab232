"""The map of new words among their neighbours."""

from xml.etree import ElementTree

import numpy as np
import pytest

import fsldep

ANIMAL, VEHICLE = (
    "The furry {} chases a cat near the horse.",
    "The rusty {} tows a bus near the tram.",
)


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["skipgram"])


def test_a_map_keeps_words_as_text_and_near_their_neighbours(space, tmp_path):
    results = space.infer_many({"<b>$x^$": ANIMAL.format("___"), "dax": VEHICLE.format("___")})
    (drawn := space.map(results, neighbours=4)).save(tmp_path / "map.svg")
    texts = [each.text for each in ElementTree.parse(tmp_path / "map.svg").findall(".//{*}text")]
    assert texts == drawn.labels
    assert texts[0] == f"<b>$x^$ ({results[0].confidence:.2f})"
    apart = np.linalg.norm(drawn.places[:2, None] - drawn.places[2:], axis=2)
    assert apart.argmin(0).tolist() == [0] * 4 + [1] * 4
    with pytest.raises(fsldep.FsldepError, match="1 to 30 words"):
        space.map(results * 20)


def test_a_map_is_saved_as_a_page_or_as_a_png(space, tmp_path):
    drawn = space.map(space.infer("<b>", ANIMAL.format("___")))
    drawn.save(tmp_path / "map.png")
    drawn.save(tmp_path / "map.html")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    for html in ((tmp_path / "map.html").read_text(), drawn._repr_html_()):
        assert '<svg style="max-width: none" ' in html
        assert "&lt;b&gt;" in html and "<b>" not in html
