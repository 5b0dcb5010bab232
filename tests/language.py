"""A small space and tiny language models, for the tests of the methods that read with one."""

import numpy as np
import torch
from conftest import space_of

from fsldep.core.sentence import Sentence, Sentences
from fsldep.fewshot import Contexts
from fsldep.fewshot.language import Substitutes

WORDS = ["the", "mice", "mouse", "rats", "rodent", "birds", "coffee", "coffees", "tea", "paris"]
SPACE = space_of(dict(zip(WORDS, np.eye(len(WORDS)), strict=True)), stop_words=["the"])
HUNT, DRINK = "Cats hunt ___ and other small animals .", "She drank a cup of hot ___ ."
EXACT = {"precision": "float32"}


def contexts_of(word, *texts, space=SPACE):
    tokens = [text.replace("___", word).split() for text in texts]
    parses = [Sentence(words, [0] * len(words), ["dep"] * len(words)) for words in tokens]
    return Contexts.build(Sentences.pack(parses), [word] * len(texts), space.vocabulary)


def shares(word, text, space=SPACE, **settings):
    method = Substitutes(**EXACT | {"centring": 0} | settings)
    (code,) = method.encode(space, contexts_of(word, text, space=space))
    return {WORDS[row]: code[row] for row in np.argsort(-code) if code[row]}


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
