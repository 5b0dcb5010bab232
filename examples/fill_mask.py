"""A method that reads text: it averages the words that a language model would put in the slot."""

import numpy as np
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

from fsldep.fewshot import FewShotMethod


class FillMask(FewShotMethod):
    name = "fill_mask"

    def __init__(self, model="distilbert/distilbert-base-uncased", guesses=20):
        self.tokenizer, self.guesses = AutoTokenizer.from_pretrained(model), guesses
        self.network = AutoModelForMaskedLM.from_pretrained(model)

    @torch.inference_mode()
    def encode(self, space, contexts):
        network, mask = self.network.to(self.device), self.tokenizer.mask_token
        pieces = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        rows = space.vocabulary.ids(pieces)  # -1 where the space lacks the word
        usable = (rows >= 0) & ~space.vocabulary.is_stop_word[rows]
        codes = np.zeros((len(contexts), space.vectors.shape[1]), np.float32)
        for code, text, target in zip(codes, contexts.texts(), contexts.targets, strict=True):
            if not text.slots:
                continue
            near = text.tokens[max(0, text.slots[0] - 25) : text.slots[0] + 26]
            masked = " ".join(mask if token == "___" else token for token in near)
            inputs = self.tokenizer(masked, truncation=True, return_tensors="pt").to(self.device)
            place = (inputs.input_ids[0] == self.tokenizer.mask_token_id).int().argmax()
            probabilities = network(**inputs).logits[0, place].softmax(0).cpu().numpy()
            # A method must never read its target's own vector, even if the model guesses the word.
            candidates = np.flatnonzero(usable & (rows != target))
            best = candidates[np.argsort(-probabilities[candidates])[: self.guesses]]
            code += probabilities[best] @ space.vectors[rows[best]] / probabilities[best].sum()
        return codes
