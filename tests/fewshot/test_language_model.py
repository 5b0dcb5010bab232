"""Loading a language model, choosing its precision, and caching what it reads."""

import dataclasses
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Lock

import numpy as np
import pytest
import torch
from conftest import run, write
from language import EXACT, HUNT, SPACE, contexts_of, save_tiny_model, shares

import fsldep
from fsldep.fewshot.language import Substitutes
from fsldep.fewshot.language.model import LanguageModel, load_language_model
from fsldep.fewshot.language.substitutes import read_slots

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_hub")]


def test_a_users_mask_token_is_text_and_a_long_sentence_is_cut():
    model = Substitutes(**EXACT).find_reader(SPACE).load_model("cpu")
    (tokens,), (slot,) = model._tokenise([(("a [MASK] [SEP] b",), (" c", " " + "zq " * 900))])
    mask = model.tokenizer.mask_token_id
    assert [place for place, token in enumerate(tokens) if token == mask] == [slot, slot + 2]
    assert tokens.count(model.tokenizer.sep_token_id) == 1
    assert len(tokens) < 512


def save_model_that_bfloat16_harms(folder):
    """Its logits all lie near 10,000, where bfloat16 counts in steps of 64."""
    from transformers import BertForMaskedLM

    network = BertForMaskedLM.from_pretrained(save_tiny_model(folder))
    network.cls.predictions.bias.data += 10_000
    network.save_pretrained(folder)
    return str(folder)


HARMED_BY = {
    "int8": lambda folder: save_tiny_model(folder, outlier=10_000),
    "bfloat16": save_model_that_bfloat16_harms,
}


def make_fastest(precision, monkeypatch):
    """Pretend that this CPU is fastest in that precision."""
    if precision == "int8" and torch.backends.quantized.engine not in ("x86", "fbgemm"):
        pytest.skip("needs an x86 CPU")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: precision == "bfloat16")


def read_states(name, precision="float32"):
    """Read enough sentences for the cache, with the model loaded anew as in another process."""
    contexts = contexts_of("wug", *["a tea ___ birds"] * 200)
    return read_slots(LanguageModel(name, precision, "cpu"), contexts, reach=5).states


@pytest.mark.parametrize("fast", HARMED_BY)
def test_auto_takes_a_fast_precision_only_where_it_is_close_to_float32(fast, tmp_path, monkeypatch):
    make_fastest(fast, monkeypatch)
    sound, harmed = save_tiny_model(tmp_path / "sound"), HARMED_BY[fast](tmp_path / "harmed")
    assert np.array_equal(read_states(sound, "auto"), read_states(sound, fast))
    assert not np.array_equal(read_states(sound, "auto"), read_states(sound))
    # The fast readings enter the cache first, where auto must not take them for its own.
    rough, automatic = read_states(harmed, fast), read_states(harmed, "auto")
    assert not np.array_equal(automatic, rough)
    monkeypatch.setattr(LanguageModel, "read", None)
    assert np.array_equal(automatic, read_states(harmed))


@pytest.mark.parametrize("fast", HARMED_BY)
def test_a_named_precision_is_kept_with_a_warning_if_it_harms(fast, tmp_path, monkeypatch, caplog):
    make_fastest(fast, monkeypatch)
    LanguageModel(save_tiny_model(tmp_path / "sound"), fast, "cpu").check()
    assert not caplog.messages
    assert LanguageModel(HARMED_BY[fast](tmp_path / "harmed"), fast, "cpu").precision == fast
    assert "Set precision=auto" in caplog.text


def test_distilbert_guesses_by_default_as_in_float32():
    assert shares("wug", HUNT, precision="auto") == pytest.approx(shares("wug", HUNT), abs=0.02)


@pytest.mark.parametrize("family", ["bytes", "sentencepiece", "wordpiece"])
def test_a_token_without_a_space_is_a_word_only_where_it_cannot_end_one(family, tmp_path):
    model = save_tiny_model(tmp_path, family)
    for text in ("a ___ a", '" a ___ "'):
        assert shares("wug", text, model=model).keys() == {"tea", "birds"}
    unspaced = set() if family == "wordpiece" else {"rats"}  # "##rats" is always an ending
    for text in ("___ a", 'a " ___ "', "a ( ___ )", "a « ___ »"):
        assert shares("wug", text, model=model).keys() == {"tea", "birds"} | unspaced
        assert "rats" not in shares("rat", text, model=model)


def test_readings_are_cached_by_the_files_in_a_models_folder(tmp_path):
    first = read_states(save_tiny_model(tmp_path / "a"))
    other_folder = read_states(save_tiny_model(tmp_path / "b", seed=1))
    assert not np.array_equal(first, other_folder)
    assert np.array_equal(read_states(save_tiny_model(tmp_path / "a", seed=1)), other_folder)


def test_readings_are_cached_by_a_models_revision_offline(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository, old, new = tmp_path / "models--tiny--model", "a" * 40, "b" * 40
    for seed, commit in enumerate([old, new]):
        save_tiny_model(repository / "snapshots" / commit, seed=seed)
    write(repository / "refs" / "main", old)
    opened_before, before = LanguageModel("tiny/model", "float32", "cpu"), read_states("tiny/model")
    write(repository / "refs" / "main", new)
    assert not np.array_equal(read_states("tiny/model"), before)
    # Weights are loaded on first use, and must still be those of the revision in the key.
    (state,) = opened_before.read([(("a tea",), (" birds",))]).states
    assert state == pytest.approx(before[0], abs=0.01)
    write(repository / "refs" / "main", old)
    monkeypatch.setattr(LanguageModel, "read", None)
    assert np.array_equal(read_states("tiny/model"), before)


def test_readings_are_cached_by_text_and_not_by_space(tmp_path, monkeypatch):
    texts = [f"{n} cups of ___ ." for n in range(200)]
    method = Substitutes(model=save_tiny_model(tmp_path))
    first = method.encode(SPACE, contexts_of("wug", *texts))
    monkeypatch.setattr(LanguageModel, "read", None)
    doubled = dataclasses.replace(SPACE, vectors=SPACE.vectors[:, ::-1].copy())
    assert first.any()
    assert method.encode(doubled, contexts_of("dax", *texts)) == pytest.approx(
        first[:, ::-1], abs=1e-6
    )


def test_jobs_that_need_the_same_readings_share_the_work(tmp_path, monkeypatch):
    model = LanguageModel(save_tiny_model(tmp_path), "float32", "cpu")
    contexts = contexts_of("wug", *(f"{n} cups of ___ ." for n in range(400)))
    read, calls, both_at_work, one_at_a_time = model.read, [], Barrier(2, timeout=20), Lock()

    def read_beside_the_other(texts):
        calls.append(texts[0])
        both_at_work.wait()
        with one_at_a_time:
            return read(texts)

    monkeypatch.setattr(model, "read", read_beside_the_other)
    monkeypatch.setattr("fsldep.fewshot.language.substitutes._CHUNK", 200)
    model.identity  # noqa: B018  (which loads the model before the threads start)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: read_slots(model, contexts, 10).states, range(2))
    assert len(calls) == len(set(calls)) == 2
    assert len(first) == 400 and np.array_equal(first, second)


def test_a_model_of_another_design_loads_from_a_folder(tmp_path):
    """RoBERTa marks the pieces that begin a word, where BERT marks those that do not."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import (
        PreTrainedTokenizerFast,
        RobertaConfig,
        RobertaForMaskedLM,
        RobertaModel,
    )

    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(
        ["a tea birds teacher"] * 9, special_tokens=["<s>", "<pad>", "<mask>"]
    )
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, mask_token="<mask>", pad_token="<pad>"
    )
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 8}
    for name, kind in {"whole": RobertaForMaskedLM, "headless": RobertaModel}.items():
        torch.manual_seed(0)
        kind(RobertaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(tmp_path / name)
        tokenizer.save_pretrained(tmp_path / name)
    assert shares("wug", HUNT, model=str(tmp_path / "whole")).keys() == {"tea", "birds"}
    with pytest.raises(fsldep.FsldepError, match="lacks weights that guess"):
        shares("wug", HUNT, model=str(tmp_path / "headless"))


def test_a_missing_model_is_named_before_training(small, tmp_path):
    with pytest.raises(SystemExit, match="Could not load the masked language model no/such"):
        run(
            "train",
            *small,
            "fewshot=substitutes",
            "fewshot.substitutes.model=no/such",
            f"out={tmp_path}",
        )
    assert not (tmp_path / "checkpoints").exists()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(fsldep.FsldepError, match=r"\[lm\]"):
        load_language_model("any", "auto", "cpu")
