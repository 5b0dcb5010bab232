"""The methods that read with a language model, on the real DistilBERT and on tiny models."""

import dataclasses
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Lock

import numpy as np
import pytest
import torch
import toy
from conftest import SMALL_CRW, command, config, metrics, poison, quickly, run, space_of, write

import fsldep
from fsldep.core.sentence import Sentence, Sentences
from fsldep.evaluation.suite import list_reserved_words
from fsldep.fewshot import Contexts
from fsldep.fewshot.language import LanguageALaCarte, Substitutes
from fsldep.fewshot.language.model import LanguageModel, load_language_model
from fsldep.fewshot.language.substitutes import SlotReader, read_slots
from fsldep.runtime.scoring import make_methods
from fsldep.space import Fit, unit

pytestmark = pytest.mark.slow

WORDS = ["the", "mice", "mouse", "rats", "rodent", "birds", "coffee", "coffees", "tea", "paris"]
SPACE = space_of(dict(zip(WORDS, np.eye(len(WORDS)), strict=True)), stop_words=["the"])
HUNT, DRINK = "Cats hunt ___ and other small animals .", "She drank a cup of hot ___ ."
EXACT = {"precision": "float32"}


@pytest.fixture(autouse=True, scope="module")
def no_hub():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        yield


def contexts_of(word, *texts, space=SPACE):
    tokens = [text.replace("___", word).split() for text in texts]
    parses = [Sentence(words, [0] * len(words), ["dep"] * len(words)) for words in tokens]
    return Contexts.build(Sentences.pack(parses), [word] * len(texts), space.vocabulary)


def shares(word, text, space=SPACE, **settings):
    method = Substitutes(**EXACT | {"centring": 0} | settings)
    (code,) = method.encode(space, contexts_of(word, text, space=space))
    return {WORDS[row]: code[row] for row in np.argsort(-code) if code[row]}


def test_substitutes_are_weighed_as_the_docs_say():
    from transformers import pipeline

    predictions = pipeline("fill-mask", Substitutes().find_reader(SPACE).name)(
        HUNT.replace("___", "[MASK]"), top_k=400
    )
    probabilities = {each["token_str"]: each["score"] for each in predictions}
    weights = {
        w: (probabilities[w] * r**0.5) ** (1 / 2)
        for r, w in enumerate(WORDS[1:], 2)
        if w in probabilities
    }
    length = np.linalg.norm(list(weights.values()))
    found = shares("wug", HUNT, rarity=0.5, temperature=2)
    assert found == pytest.approx({word: w / length for word, w in weights.items()}, abs=0.01)
    assert len(found) >= 3


def test_no_substitute_is_the_target_its_alias_or_its_inflection():
    assert {"mice", "mouse", "rats"} <= shares("wug", HUNT).keys()
    assert not {"mice", "mouse"} & shares("Mouse", HUNT).keys()
    assert "rats" not in shares("rat", HUNT)
    assert "coffee" not in shares("coffeed", DRINK)
    aliased = dataclasses.replace(SPACE.vocabulary, aliases={"wug": WORDS.index("tea")})
    assert "tea" in shares("wug", DRINK)
    assert "tea" not in shares("wug", DRINK, dataclasses.replace(SPACE, vocabulary=aliased))


def test_a_sentence_without_its_slot_gives_nothing():
    assert not shares("wug", "She drank a cup of hot milk .")


def test_a_users_mask_token_is_text_and_a_long_sentence_is_cut():
    model = Substitutes(**EXACT).find_reader(SPACE).load_model("cpu")
    (tokens,), (slot,) = model._tokenise([(("a [MASK] [SEP] b",), (" c", " " + "zq " * 900))])
    mask = model.tokenizer.mask_token_id
    assert [place for place, token in enumerate(tokens) if token == mask] == [slot, slot + 2]
    assert tokens.count(model.tokenizer.sep_token_id) == 1
    assert len(tokens) < 512


def test_centring_takes_away_the_mean_of_the_models_other_words():
    plain, centred = (
        Substitutes(**EXACT, centring=centring).encode(SPACE, contexts_of("paris", DRINK))[0]
        for centring in (0, 0.5)
    )
    # Of the rest, "the" is a stop word, and the model spells "rodent" and "coffees" in pieces.
    others = np.isin(WORDS, ["mice", "mouse", "rats", "birds", "coffee", "tea"])
    expected = plain / plain.sum() - 0.5 * others / others.sum()  # each word is an axis
    assert centred == pytest.approx(expected / np.linalg.norm(expected), abs=1e-5)


def build_tokenizer(family):
    """It has "tea" and "birds" as words, and "rats" only as the ending of a word."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    tokens = ["<unk>", "<pad>", "<mask>", "(", '"', "a"]
    if family == "wordpiece":
        tokens += ["tea", "birds", "##rats"]
        ids = {token: index for index, token in enumerate(tokens)}
        pieces = Tokenizer(models.WordPiece(ids, unk_token="<unk>"))
        pieces.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        pieces.decoder = decoders.WordPiece()
    elif family == "sentencepiece":
        tokens += ["▁", "▁tea", "▁birds", "rats"]
        pieces = Tokenizer(models.Unigram([(token, -1.0) for token in tokens], unk_id=0))
        pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    else:
        tokens += ["Ġ", "Ġtea", "Ġbirds", "rats"]
        ids = {token: index for index, token in enumerate(tokens)}
        pieces = Tokenizer(models.BPE(ids, [], unk_token="<unk>", ignore_merges=True))
        pieces.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        pieces.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=pieces, mask_token="<mask>", pad_token="<pad>")


def save_tiny_model(folder, family="wordpiece", seed=0, outlier=0):
    """A random model. An `outlier` is added to one of its activations and then ignored, which
    leaves float32 unharmed. It swamps the other activations in 8 bits."""
    from transformers import BertConfig, BertForMaskedLM

    tokenizer = build_tokenizer(family)
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 16}
    config = BertConfig(
        vocab_size=len(tokenizer), num_attention_heads=1, initializer_range=0.5, **sizes
    )
    torch.manual_seed(seed)
    network = BertForMaskedLM(config)
    layer = network.bert.encoder.layer[0]
    layer.intermediate.dense.bias.data[0] = outlier
    layer.output.dense.weight.data[:, 0] = 0
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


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


def test_the_default_model_goes_by_the_spaces_language(monkeypatch):
    def refuse(name, *_):
        raise fsldep.FsldepError(name)

    monkeypatch.setattr("fsldep.fewshot.language.substitutes.load_language_model", refuse)
    method, french = Substitutes(), dataclasses.replace(SPACE, language="fr")
    for space, expected in [(french, "multilingual"), (SPACE, "distilbert")]:
        with pytest.raises(fsldep.FsldepError, match=expected):
            method.encode(space, contexts_of("wug", HUNT))
    assert Substitutes(model="mine").choose_settings(french) == {"model": "mine"}
    (learned,) = make_methods(config("fewshot=dep_alacarte_lm"), [], "test", "fr")
    assert "multilingual" in learned.settings["model"]  # which is what its fit stores
    with pytest.raises(fsldep.FsldepError, match="multilingual"):
        learned.prepare()


@pytest.mark.parametrize("name", ["infer", "harvest", "compare", "change"])
def test_each_command_reads_with_the_model_that_it_is_given(name, tmp_path, monkeypatch):
    fsldep.Space.of(SPACE).save(space := tmp_path / "space")
    rows = [f"{n % 2},a tea wug birds {word}" for n, word in enumerate(WORDS * 2)]
    table = write(tmp_path / "table.csv", "\n".join(["year,text", *rows]))
    arguments = {
        "infer": ["wug", "a tea wug birds"],
        "harvest": [table, "--out", tmp_path / "out", "--workers", 1],
        "compare": [table, "--words", "wug", "--formula", "year", "--controls", 0],
        "change": [table, "--words", "wug", "--by", "year"],
    }
    used, read = set(), LanguageModel.read
    monkeypatch.setattr(LanguageModel, "read", lambda m, texts: used.add(m.name) or read(m, texts))
    command(name, space, *arguments[name], "--model", model := save_tiny_model(tmp_path / "model"))
    assert used == {model}


def test_a_model_is_refused_by_a_method_that_would_not_use_it():
    space = fsldep.Space.of(SPACE)
    learned = LanguageALaCarte(model="first")
    fitted = Fit(learned.kind, learned.settings, 0, space.fingerprint, [], np.arange(0), {})
    space = space.with_fit(learned.name, fitted)
    causes = {"additive": "takes no", learned.name: "fitted with first", Substitutes(): "itself"}
    for method, cause in causes.items():
        with pytest.raises(fsldep.FsldepError, match=cause):
            space.infer("wug", HUNT, method, model="second")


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


SMALL_LM = [*quickly("dep_alacarte_lm", epochs=15)[1:], "fewshot.dep_alacarte_lm.fit.pool_words=50"]
FEW = ["benchmark=[dn,crw]", "evaluation.dev=false", *SMALL_CRW]


@pytest.fixture(scope="module")
def trained(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("language") / "run"
    shrunk = [*SMALL_LM, *FEW, "data.heldout_words=12", "model.dim=20"]
    run("train", "experiment=best_lm", *small, *shrunk, f"out={out}")
    return out


def test_best_lm_fits_and_a_report_keeps_its_tier_apart(trained, tmp_path, capsys):
    assert metrics(trained)["dep_alacarte_lm/crw/4"] > 0.45
    shutil.copytree(trained, tmp_path / "a")
    run(
        "evaluate",
        f"space={trained}",
        "fewshot=[additive,substitutes]",
        *FEW,
        f"out={tmp_path / 'b'}",
    )
    assert "with a language model" in capsys.readouterr().out
    command("report", tmp_path)
    context, language = (
        capsys.readouterr().out.split("CRW's controls")[0].split("With a language model")
    )
    assert [name in context for name in ("additive", "substitutes", "_lm")] == [True, False, False]
    assert [name in language for name in ("additive", "substitutes", "_lm")] == [False, True, True]


@pytest.mark.parametrize("method", ["substitutes", "dep_alacarte_lm"])
def test_a_targets_stored_vector_is_never_read(trained, method):
    space, text = fsldep.load(trained), "The hungry dog chases a cat near the horse."
    result = space.infer("dog", text, method)
    assert np.array_equal(result.vector, poison(space, ["dog"]).infer("dog", text, method).vector)
    assert toy.TOPIC_OF[result.neighbours(1)[0][0]] == toy.TOPIC_OF["dog"]
    assert sum(share for _, share in result.explain().contributions[0]) == pytest.approx(1)


def test_the_joined_method_reads_words_that_the_space_lacks(trained):
    space = fsldep.load(trained)
    texts = "She plays jazz on her ___.", "We swam across the ___."
    assert not np.allclose(*(space.infer("wug", text).vector for text in texts), atol=0.01)


def test_the_joined_method_moves_towards_its_substitutes(trained, monkeypatch):
    """The parse and the model's state stay the same, and only the substitutes are changed."""
    space, read = fsldep.load(trained), SlotReader.read

    def infer_with_substitute(word):
        def read_one_substitute(*arguments):
            found = read(*arguments)
            return found._replace(rows=np.full_like(found.rows, space.words.index(word)))

        monkeypatch.setattr(SlotReader, "read", read_one_substitute)
        return unit(space.infer("wug", "They saw the ___.", "dep_alacarte_lm").vector)

    dog, car = unit(space.vectors[space.vocabulary.ids(["dog", "car"])])
    shift = infer_with_substitute("dog") - infer_with_substitute("car")
    assert shift @ unit(dog - car) > 0.2


def test_fitting_takes_no_reserved_word_as_a_substitute(trained, toy_file):
    space = fsldep.load(trained)
    schedule = {"epochs": 2, "pool_words": 20, "sentences": 2, "pool_share": 1}
    first, second = (
        each.fit(toy_file, LanguageALaCarte(fit=schedule)).fits["dep_alacarte_lm"].weights
        for each in (space, poison(space, list_reserved_words(space.heldout, "en")))
    )
    assert all(np.array_equal(array, second[key]) for key, array in first.items())


def test_a_fit_in_one_step_can_be_saved_and_opened(runs, toy_file, tmp_path):
    schedule = {"epochs": 1, "pool_words": 5, "sentences": 2}
    space = fsldep.load(runs["skipgram"]).fit(toy_file, LanguageALaCarte(name="mine", fit=schedule))
    space.save(tmp_path / "space")
    assert fsldep.load(tmp_path / "space").infer("wug", HUNT, "mine").status == "ok"
