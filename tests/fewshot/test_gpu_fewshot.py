"""Fitting and scoring on a device that is not the CPU."""

import io
import pickle

import numpy as np
import pytest
import torch
import toy
from conftest import LEARNED, METHODS, config
from devices import MacLike

import fsldep
from fsldep.core.sentence import Sentences
from fsldep.evaluation import statistics
from fsldep.evaluation.statistics import rank_true_words
from fsldep.fewshot import Contexts
from fsldep.fewshot.fitting.episodes import EpisodeBatches
from fsldep.fewshot.fitting.examples import TargetSentences
from fsldep.fewshot.fitting.fit import Learner, LeastSquares
from fsldep.fewshot.learned import ALaCarte
from fsldep.fewshot.learned.method import move_to
from fsldep.fewshot.tensors import use_tf32
from fsldep.runtime.config import build


@pytest.fixture(scope="module")
def space(runs):
    return fsldep.load(runs["depmatrix"])


def method_named(name):
    return build(config(f"fewshot={name}").fewshot[name])


def contexts_in(space):
    sentences = toy.corpus(50)
    targets = [sentence.words[1] for sentence in sentences]
    return Contexts.build(Sentences.pack(sentences), targets, space.vocabulary)


@pytest.mark.parametrize("name", METHODS)
def test_additive_methods_give_numpys_result_on_a_device(space, name):
    contexts, moved = contexts_in(space), method_named(name).to("cpu")
    moved.arrays.chunk = 37
    expected = method_named(name).encode(space, contexts)
    assert moved.encode(space, contexts) == pytest.approx(expected, abs=1e-4)
    with MacLike():
        elsewhere = moved.to("meta").encode(space, contexts)
    assert elsewhere.shape == expected.shape and not np.allclose(elsewhere, expected)


def test_ranks_and_the_bootstrap_run_on_a_device_without_float64(space):
    gold = np.arange(30)
    with MacLike():
        ranks = rank_true_words(space.vectors[gold], gold, space.vectors, "meta")
        estimate = statistics.estimate_mean(1 / ranks, gold, "meta")
    assert ranks.shape == gold.shape and (ranks > 1).any()  # so they were not worked out here
    assert estimate.interval[0] < estimate < estimate.interval[1]


def test_tf32_is_on_only_meanwhile_and_only_for_cuda():
    for device, precision in [("cuda:1", "high"), ("cpu", "highest")]:
        with use_tf32(device):
            assert torch.get_float32_matmul_precision() == precision
        assert torch.get_float32_matmul_precision() == "highest"


def batches_for(method, space, corpus):
    examples = TargetSentences(corpus.store, space.vocabulary, (), method.schedule)
    network = method.network(space)
    words = [space.words[row] for row in examples.targets]
    network.calibrate(torch.from_numpy(examples.targets).long(), words)
    return network, EpisodeBatches(examples, space, network, 0)


@pytest.mark.parametrize("name", LEARNED)
def test_loaders_get_no_weights_and_a_step_of_fitting_runs_on_a_mac(space, toy_corpus, name):
    method, sent = method_named(name), []
    network, batches = batches_for(method, space, toy_corpus)

    class Spy(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, torch.Tensor):
                return sent.append(value) or 0

    Spy(io.BytesIO()).dump(batches)
    assert sent and all(tensor.is_meta for tensor in sent)

    closed_form = isinstance(method, ALaCarte)
    learner = LeastSquares(network, method.ridge) if closed_form else Learner(method, network)
    learner.log, episodes = lambda *_, **__: None, batches[0]
    with MacLike():
        learner.to("meta").on_train_start()
        loss = learner.training_step(move_to("meta", episodes), 0)
    assert learner.products.any() if closed_form else loss.is_meta
