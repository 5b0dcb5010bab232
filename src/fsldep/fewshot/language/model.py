"""What a masked language model makes of a slot: its state there, and the words that it expects."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from fsldep.corpus.locations import cache_key, is_offline
from fsldep.errors import FsldepError, require_extra
from fsldep.fewshot.language.precision import (
    MAX_DRIFT,
    Precision,
    draw_probes,
    find_fastest_precision,
    measure_drift,
    quantise,
)

log = logging.getLogger(__name__)

Gapped = tuple[tuple[str, ...], tuple[str, ...]]  # the text before and after a slot, cut at others

GUESSES = 400  # the likeliest tokens that are kept for a slot
_MAX_PIECES = 100  # of the model's tokens, on each side of the slot
_CPU_BATCH, _GPU_BATCH = 2048, 32768  # tokens


class Readings(NamedTuple):
    """A row for each sentence."""

    states: np.ndarray  # (sentences, hidden) the last layer's, at the slot
    guesses: np.ndarray  # (sentences, GUESSES) the model's tokens, the likeliest first
    log_probabilities: np.ndarray  # (sentences, GUESSES)


class _Loaded(NamedTuple):
    network: nn.Module
    precision: Precision  # never auto


class LanguageModel:
    """A name on the Hugging Face Hub, or a folder. Its weights are loaded on first use."""

    def __init__(self, name: str, precision: Precision, device: str) -> None:
        if precision == "int8" and device != "cpu":
            raise FsldepError(f"precision=int8 is for the CPU, not {device}. Set it to auto.")
        self.name, self.device, self._requested_precision = name, device, precision
        self._commit: str | None = None
        self._file_stamps: list[tuple[str, int, int]] = []
        folder = Path(name).expanduser()
        if folder.is_dir():
            self.name, self._file_stamps = str(folder), _stamp_files(folder)
        else:
            self._commit = self._find_commit()
        self.config, self.tokenizer = self._load("AutoConfig"), self._load("AutoTokenizer")
        if self.tokenizer.mask_token_id is None:
            raise FsldepError(
                f"{name} is not a masked language model, as it has no mask token. Choose one such "
                "as distilbert/distilbert-base-uncased."
            )

    @contextmanager
    def _loading(self) -> Iterator[Any]:
        """Give the module `transformers`, silenced, and report its errors as failures to load."""
        with require_extra("lm", "A language model"):
            import transformers
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        for name in ("httpx", "httpx2"):  # which would log every request to the Hub
            logging.getLogger(name).setLevel(logging.WARNING)
        try:
            yield transformers
        except Exception as error:  # of many kinds, from the Hub, the files and their readers
            cause = " ".join(str(error).partition("\n")[0].split())[:300]
            raise FsldepError(
                f"Could not load the masked language model {self.name} ({cause}). Give its name "
                "on the Hugging Face Hub, or its folder."
            ) from None

    def _find_commit(self) -> str:
        """The model's latest commit on the Hub or, offline, the one that was last downloaded."""
        with self._loading() as transformers:
            path = transformers.utils.cached_file(
                self.name, "config.json", local_files_only=is_offline()
            )
            return Path(path).parent.name  # the Hub's cache has it as snapshots/COMMIT/config.json

    def _load(self, kind: str, **options: Any) -> Any:
        """Load one part of the model. All come from one commit, even if the Hub gets a newer."""
        with self._loading() as transformers:
            return getattr(transformers, kind).from_pretrained(
                self.name,
                revision=self._commit,
                local_files_only=is_offline(),
                trust_remote_code=False,
                **options,
            )

    @property
    def precision(self) -> Precision:
        """The precision that it computes in. Finding out loads the weights."""
        return self._loaded.precision

    @cached_property
    def identity(self) -> str:
        """A key for the cache, which changes with the model's files and with its precision."""
        files = {"name": self.name, "commit": self._commit, "stamps": self._file_stamps}
        return cache_key([files, self.precision])

    @cached_property
    def words(self) -> list[str]:
        """For each token, the word that it is when it follows a space, or "" for a word's part."""
        return self._find_words_after(" ", range(len(self.tokenizer)))

    @cached_property
    def unspaced_words(self) -> list[str]:
        """For each token, the word that it is only when no space comes before it, or else "".

        RoBERTa has one token for " tea", and another for the "tea" that begins a text or follows
        a bracket. BERT uses one token for both, and so has no such words.
        """
        texts = enumerate(self._token_texts)
        others = [token for token, text in texts if text[:1].isalnum() and not self.words[token]]
        return self._find_words_after("(", others)

    @cached_property
    def _token_texts(self) -> list[str]:
        each_token = [[token] for token in range(len(self.tokenizer))]
        return [text.strip() for text in self.tokenizer.batch_decode(each_token)]

    def _find_words_after(self, prefix: str, tokens: Sequence[int]) -> list[str]:
        """For each of the model's tokens, its text if it is one of `tokens` and the tokenizer reads
        that text back as the same token after `prefix`. The other entries are ""."""
        texts, special = self._token_texts, set(self.tokenizer.all_special_ids)
        prompts = [prefix.strip(), *(prefix + texts[token] for token in tokens)]
        prefix_tokens, *encoded = self.tokenizer(prompts, add_special_tokens=False).input_ids
        words = [""] * len(texts)
        for token, found in zip(tokens, encoded, strict=True):
            if found == [*prefix_tokens, token] and token not in special:
                words[token] = texts[token]
        return words

    @cached_property
    def _loaded(self) -> _Loaded:
        """The network, in a fast precision if that is close to float32 or was asked for by name."""
        precision = self._requested_precision
        if precision == "auto":
            precision = find_fastest_precision(self.device)
        if precision == "float32":
            return self._load_weights("float32")

        # One copy of the weights is held at a time, since a device may not have room for two.
        exact_logits = self._predict_probes(self._load_weights("float32").network)
        fast = self._load_weights(precision)
        drift = measure_drift(exact_logits, self._predict_probes(fast.network))
        if drift <= MAX_DRIFT:
            return fast
        finding = f"In {precision}, {self.name} moves {drift:.0%} of its probability to other words"
        if self._requested_precision != "auto":
            log.warning(f"{finding}, so its results may be poor. Set precision=auto.")
            return fast
        log.debug(f"{finding}, so it runs in float32.")
        del fast
        return self._load_weights("float32")

    def _load_weights(self, precision: Precision) -> _Loaded:
        dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
        network, report = self._load("AutoModelForMaskedLM", dtype=dtype, output_loading_info=True)
        if missing := sorted(report["missing_keys"]):
            raise FsldepError(
                f"{self.name} lacks weights that guess a masked word, such as {missing[0]}. "
                "Choose a masked language model, not one that was tuned for another task."
            )
        if precision == "int8":
            quantise(network.base_model)
        return _Loaded(network.eval().to(self.device), precision)

    def _predict_probes(self, network: nn.Module) -> Tensor:
        """The logits for the texts on which precisions are compared: (texts, tokens)."""
        special = set(self.tokenizer.all_special_ids)
        probes = draw_probes([t for t in range(len(self.tokenizer)) if t not in special])
        (opening, closing), mask = self._frame, self.tokenizer.mask_token_id
        inputs = [[*opening, *left, mask, *right, *closing] for left, right in probes]
        slots = [len(opening) + len(left) for left, _ in probes]
        return self._predict(network, inputs, slots)[1]

    @cached_property
    def _frame(self) -> tuple[list[int], list[int]]:
        """The special tokens that go before and after every text, such as [CLS] and [SEP]."""
        tokens = self.tokenizer(self.tokenizer.mask_token).input_ids
        place = tokens.index(self.tokenizer.mask_token_id)
        return tokens[:place], tokens[place + 1 :]

    def check(self) -> None:
        """Fail unless its weights can be loaded."""
        self._loaded  # noqa: B018

    def read(self, texts: Sequence[Gapped]) -> Readings:
        """Texts of like lengths are read together."""
        inputs, slots = self._tokens(texts)
        order, parts = np.argsort([-len(each) for each in inputs], kind="stable"), []
        budget, start = _CPU_BATCH if self.device == "cpu" else _GPU_BATCH, 0
        while start < len(order):
            batch = order[start : start + max(1, budget // len(inputs[order[start]]))]
            parts.append(self._run([inputs[i] for i in batch], [slots[i] for i in batch]))
            start += len(batch)
        return Readings(*(np.concatenate(p)[order.argsort()] for p in zip(*parts, strict=True)))

    def _tokens(self, texts: Sequence[Gapped]) -> tuple[list[list[int]], list[int]]:
        """A user's own "[MASK]" stays text, since only slots become that token."""
        tokenizer, mask = self.tokenizer, self.tokenizer.mask_token_id
        opening, closing = self._frame
        runs = [run for text in texts for side in text for run in side]
        plain = {"add_special_tokens": False, "split_special_tokens": True}
        pieces = iter(tokenizer(runs, **plain).input_ids)
        reach = min(
            _MAX_PIECES, (tokenizer.model_max_length - len(opening) - len(closing) - 1) // 2
        )
        inputs, slots = [], []
        for text in texts:
            left, right = ([t for _ in side for t in (mask, *next(pieces))][1:] for side in text)
            inputs.append([*opening, *left[-reach:], mask, *right[:reach], *closing])
            slots.append(len(opening) + len(left[-reach:]))
        return inputs, slots

    def _run(self, inputs: list[list[int]], slots: list[int]) -> Readings:
        """Read one batch of tokenised texts."""
        states, logits = self._predict(self._loaded.network, inputs, slots)
        log_probabilities, guesses = logits.log_softmax(1).topk(min(GUESSES, logits.shape[1]))
        compact = states.half(), guesses.int(), log_probabilities.half()
        return Readings(*(each.cpu().numpy() for each in compact))

    @torch.inference_mode()
    def _predict(
        self, network: Any, inputs: list[list[int]], slots: list[int]
    ) -> tuple[Tensor, Tensor]:
        """The states (texts, hidden) and the logits (texts, tokens) at each text's slot."""
        rows = [torch.tensor(each) for each in inputs]
        tokens = pad_sequence(rows, True, self.tokenizer.pad_token_id or 0).to(self.device)
        real = pad_sequence([torch.ones_like(row) for row in rows], True).to(self.device)
        states: list[Tensor] = []

        def keep_slots(module: nn.Module, given: Any, output: Any) -> None:
            """The head scores the whole vocabulary, which is wanted at the slots alone."""
            states.append(output.last_hidden_state[range(len(slots)), slots])
            output.last_hidden_state = states[0][:, None]

        with network.base_model.register_forward_hook(keep_slots):
            logits = network(input_ids=tokens, attention_mask=real).logits
        return states[0], logits[:, 0, : len(self.tokenizer)].float()


@lru_cache(maxsize=2)
def language_model(name: str, precision: Precision, device: str) -> LanguageModel:
    """Methods that name the same model share it."""
    return LanguageModel(name, precision, device)


def _stamp_files(folder: Path) -> list[tuple[str, int, int]]:
    """The full path, size and time of last change of each file in a model's folder."""
    files = sorted(path for path in folder.resolve().iterdir() if path.is_file())
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
