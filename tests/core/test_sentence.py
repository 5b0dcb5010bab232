"""Parses in flat arrays, and paths through their trees."""

import numpy as np
import toy
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from fsldep.core.sentence import Sentences, find_tree_paths


def test_sentences_survive_packing_joining_and_saving(tmp_path):
    first, second = toy.sentences(3), toy.sentences(4, seed=1)
    parts = [Sentences.pack(first), Sentences.pack([]), Sentences.pack(second)]
    Sentences.join(parts).save(tmp_path / "file")
    assert list(Sentences.load(tmp_path / "file")) == first + second


@given(st.data())
def test_paths_in_any_forest_are_the_shortest(data):
    order = data.draw(st.permutations(range(data.draw(st.integers(1, 25)))))
    size, heads = len(order), np.zeros(len(order), int)
    for i, token in enumerate(order):
        heads[token] = order[data.draw(st.integers(0, i))]
    sources = np.array(data.draw(st.lists(st.booleans(), min_size=size, max_size=size)))

    distance, toward, inverse = find_tree_paths(heads, sources)

    graph = csr_array((np.ones(size), (np.arange(size), heads)), shape=(size, size))
    nearest = shortest_path(graph.toarray(), directed=False)[sources].min(0, initial=np.inf)
    assert distance.tolist() == np.where(np.isinf(nearest), -1, nearest).tolist()
    for token in np.flatnonzero(distance > 0):
        assert distance[toward[token]] == distance[token] - 1
        assert heads[toward[token]] == token if inverse[token] else heads[token] == toward[token]
