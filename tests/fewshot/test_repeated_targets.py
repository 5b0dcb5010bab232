"""Sentences in which the target stands many times."""

import numpy as np
import pytest
from conftest import LEARNED

import fsldep


@pytest.mark.parametrize("method", [name for name in LEARNED if "spelling" not in name])
def test_a_word_that_stands_many_times_still_has_its_context(learned_run, method):
    space, start = fsldep.load(learned_run), "wug " * 60
    results = [space.infer("wug", start + end, method) for end in ("bites a cat", "tows a bus")]
    assert [each.status for each in results] == ["ok", "ok"]
    assert not np.allclose(results[0].vector, results[1].vector)
