"""A whitened space has other cosines, but its matrices still meet the vectors that were trained."""

import numpy as np
import pytest
import toy
from conftest import space_of

import fsldep
from fsldep.core.sentence import Sentences
from fsldep.core.vocabulary import compute_noise_distribution
from fsldep.fewshot import Additive, Contexts, DependencyAdditive, MatrixAdditive
from fsldep.models import DependencyMatrix
from fsldep.space import load, save

DIM = 4
LABELS = ["det", "amod", "nsubj", "dobj", "prep", "pobj"]


def make_space(with_contexts=False):
    """Its vectors have a long mean and one dominant axis."""
    random = np.random.default_rng(0)
    words = list(toy.TOPIC_OF)
    vectors = random.normal(size=(len(words), DIM)) * [9, 1, 2, 1] + 5
    arrays = {"matrices": random.normal(size=(2 * len(LABELS), DIM, DIM))}
    if with_contexts:
        arrays["context_vectors"] = random.normal(size=vectors.shape) + 1
    counts = list(range(len(words), 0, -1))
    return space_of(dict(zip(words, vectors, strict=True)), counts, labels=LABELS, **arrays)


def measure_shape(space):
    weights = compute_noise_distribution(space.vocabulary.counts)
    covariance = np.cov(space.vectors.T, aweights=weights, bias=True)
    return weights @ space.vectors, np.linalg.eigvalsh(covariance)


@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_whitening_centres_and_evens_out_the_variances(strength):
    _, before = measure_shape(make_space())
    mean, after = measure_shape(make_space().whiten(strength))
    expected = before ** (1 - strength)
    assert mean == pytest.approx(np.zeros(DIM), abs=1e-5)
    assert after == pytest.approx(expected * before.sum() / expected.sum(), rel=1e-4)


@pytest.mark.parametrize("vectors", [[[1, 2, 3]], [[1, 2, 3], [1, 2, 3]], [[1, 2, 3], [3, 2, 0]]])
def test_too_few_words_still_have_finite_vectors_that_are_not_zero(vectors):
    whitened = space_of(dict(zip("ab", vectors, strict=False))).whiten(1).vectors
    assert np.isfinite(whitened).all()
    assert whitened.any(axis=1).all()


@pytest.mark.parametrize("negatives", [0, 0.75, 15])
@pytest.mark.parametrize("vectors", ["target", "context", "both"])
@pytest.mark.parametrize("kind", [Additive, DependencyAdditive, MatrixAdditive])
def test_a_method_sums_the_trained_vectors_and_whitens_the_sum(kind, vectors, negatives):
    trained = make_space(with_contexts=True)
    whitened = trained.whiten(0.5)
    paths = {"max_path": None, "decay": 0.5} if kind is MatrixAdditive else {}
    method = kind(vectors=vectors, negatives=negatives, threshold=None, **paths)
    contexts = Contexts.build(Sentences.pack(toy.sentences(30)), ["dog"] * 30, trained.vocabulary)

    expected = method.encode(trained, contexts)[:, :-1]
    if vectors != "context":
        expected[:, :DIM] = expected[:, :DIM] @ whitened.whitening.matrix
    assert method.encode(whitened, contexts)[:, :-1] == pytest.approx(expected, rel=2e-3, abs=2e-2)


@pytest.mark.parametrize("with_contexts", [False, True])
def test_dependents_are_those_of_the_trained_vectors(with_contexts):
    trained = make_space(with_contexts)
    found = dict(fsldep.Space.of(trained.whiten(1)).dependents("chases", "dobj"))
    assert found == pytest.approx(dict(fsldep.Space.of(trained).dependents("chases", "dobj")), 1e-4)


def test_a_saved_space_keeps_its_whitening(tmp_path):
    trained = make_space()
    save(trained.whiten(0.5), tmp_path / "space")
    loaded = load(tmp_path / "space")
    assert loaded.fingerprint != trained.fingerprint
    assert loaded.whitening.undo(loaded.vectors) == pytest.approx(trained.vectors, abs=1e-4)


def test_only_whitened_vectors_lift_the_limit_on_paths():
    trained = make_space()
    assert MatrixAdditive().choose_settings(trained)["max_path"] == 3
    assert MatrixAdditive().choose_settings(trained.whiten(0.5))["max_path"] == 100
    assert "max_path" not in MatrixAdditive(max_path=2).choose_settings(trained.whiten(0.5))


def test_an_epochs_end_a_checkpoint_and_the_saved_space_have_the_same_vectors(runs):
    space = fsldep.load(runs["depmatrix"])
    model = DependencyMatrix.load_from_checkpoint(runs["depmatrix"] / "checkpoints" / "last.ckpt")
    assert measure_shape(space)[0] == pytest.approx(np.zeros(20), abs=1e-4)
    assert np.array_equal(model.space().vectors, space.vectors)
    assert space.whitening.undo(space.vectors) == pytest.approx(
        model.word_vectors().detach().numpy(), abs=1e-4
    )
