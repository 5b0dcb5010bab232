"""Load a masked language model, and ask it for its state at a slot and the words it expects.

The model runs in a fast precision where a check shows that its predictions stay the same.
"""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pad_sequence

from fsldep.core.locations import cache_key, is_offline
from fsldep.errors import FsldepError, require_extra
from fsldep.fewshot.tensors import has_bfloat16

log = logging.getLogger(__name__)

Precision = Literal["auto", "float32", "bfloat16", "int8"]

# The share of the probability that a faster precision may move to other tokens. On four public
# models, bfloat16 moves less than half of this and int8 over twice as much (language-models.md).
_MAX_DRIFT = 0.1
_PROBES, _PROBE_REACH = 8, 6  # texts, and tokens on each side of their slots

# The text before a slot and the text after it. Each is cut into runs at any further slots.
MaskedText = tuple[tuple[str, ...], tuple[str, ...]]

MAX_CANDIDATES = 400  # the likeliest tokens that are kept for a slot
_MAX_PIECES = 100  # of the model's tokens, on each side of the slot
_CPU_BATCH, _GPU_BATCH = 2048, 32768  # tokens
# Nearly every batch has a new shape. cuDNN's attention would plan anew for each, so it is left out.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_MAX_CAUSE = 300  # characters of a library's error that a message quotes


class Readings(NamedTuple):
    """What the model makes of some slots, with a row for each sentence."""

    states: np.ndarray  # (sentences, hidden) the last layer's, at the slot
    candidates: np.ndarray  # (sentences, MAX_CANDIDATES) the model's tokens, the likeliest first
    log_probabilities: np.ndarray  # (sentences, MAX_CANDIDATES)


class _Loaded(NamedTuple):
    network: nn.Module
    precision: Precision  # never auto


class LanguageModel:
    """A masked language model, by its name on the Hugging Face Hub or by its folder.

    Its weights are loaded on first use.
    """

    def __init__(self, name: str, precision: Precision, device: str) -> None:
        if precision == "int8" and device != "cpu":
            raise FsldepError(f"precision=int8 is for the CPU, not {device}. Set it to auto.")
        self.name = name
        self.device = device
        self._requested_precision = precision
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
    def _loading(self) -> Iterator[ModuleType]:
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
            cause = " ".join(str(error).partition("\n")[0].split())[:_MAX_CAUSE]
            raise FsldepError(
                f"Could not load the masked language model {self.name} ({cause}). Give its name "
                "on the Hugging Face Hub, or its folder."
            ) from None

    def _find_commit(self) -> str:
        """Find the model's latest commit on the Hub or, offline, the last that was downloaded."""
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
        """Give each token's text if it can stand as a word after `prefix`, and else "".

        Only `tokens` are tried. One passes if the tokenizer reads its text back as the same token.
        """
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
            precision = _find_fastest_precision(self.device)
        if precision == "float32":
            return self._load_weights("float32")

        # One copy of the weights is held at a time, since a device may not have room for two.
        exact_logits = self._predict_probes(self._load_weights("float32").network)
        fast = self._load_weights(precision)
        drift = _measure_drift(exact_logits, self._predict_probes(fast.network))
        if drift <= _MAX_DRIFT:
            return fast
        finding = f"In {precision}, {self.name} moves {drift:.0%} of its probability to other words"
        if self._requested_precision != "auto":
            log.warning(f"{finding}, so its results may be poor. Set precision=auto.")
            return fast
        log.debug(f"{finding}, so it runs in float32.")
        del fast
        return self._load_weights("float32")

    def _load_weights(self, precision: Precision) -> _Loaded:
        """Load the network in one precision, and fail if it cannot predict masked words."""
        dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
        network, report = self._load("AutoModelForMaskedLM", dtype=dtype, output_loading_info=True)
        if missing := sorted(report["missing_keys"]):
            raise FsldepError(
                f"{self.name} lacks weights that guess a masked word, such as {missing[0]}. "
                "Choose a masked language model, not one that was tuned for another task."
            )
        if precision == "int8":
            _quantise(network.base_model)
        return _Loaded(network.eval().to(self.device), precision)

    def _predict_probes(self, network: nn.Module) -> Tensor:
        """Give the logits for the texts on which precisions are compared, as (texts, tokens)."""
        special = set(self.tokenizer.all_special_ids)
        probes = _draw_probes([t for t in range(len(self.tokenizer)) if t not in special])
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

    def read(self, texts: Sequence[MaskedText]) -> Readings:
        """Run the model on some texts, in batches of similar lengths."""
        inputs, slots = self._tokenise(texts)
        order = np.argsort([-len(each) for each in inputs], kind="stable")
        budget = _CPU_BATCH if self.device == "cpu" else _GPU_BATCH
        parts = []
        start = 0
        while start < len(order):
            batch = order[start : start + max(1, budget // len(inputs[order[start]]))]
            parts.append(self._read_batch([inputs[i] for i in batch], [slots[i] for i in batch]))
            start += len(batch)
        return Readings(*(np.concatenate(p)[order.argsort()] for p in zip(*parts, strict=True)))

    def _tokenise(self, texts: Sequence[MaskedText]) -> tuple[list[list[int]], list[int]]:
        """Give each text's token ids, and the place of its slot among them.

        A user's own "[MASK]" stays text, since only slots become that token.
        """
        tokenizer, mask = self.tokenizer, self.tokenizer.mask_token_id
        opening, closing = self._frame
        runs = [run for text in texts for side in text for run in side]
        plain = {"add_special_tokens": False, "split_special_tokens": True}
        pieces = iter(tokenizer(runs, **plain).input_ids)
        room = tokenizer.model_max_length - len(opening) - len(closing) - 1
        reach = min(_MAX_PIECES, room // 2)
        inputs, slots = [], []
        for text in texts:
            # A mask goes between each two runs of a side.
            left, right = ([t for _ in side for t in (mask, *next(pieces))][1:] for side in text)
            inputs.append([*opening, *left[-reach:], mask, *right[:reach], *closing])
            slots.append(len(opening) + len(left[-reach:]))
        return inputs, slots

    def _read_batch(self, inputs: list[list[int]], slots: list[int]) -> Readings:
        states, logits = self._predict(self._loaded.network, inputs, slots)
        count = min(MAX_CANDIDATES, logits.shape[1])
        log_probabilities, candidates = logits.log_softmax(1).topk(count)
        compact = states.half(), candidates.int(), log_probabilities.half()
        return Readings(*(each.cpu().numpy() for each in compact))

    @torch.inference_mode()
    def _predict(
        self, network: Any, inputs: list[list[int]], slots: list[int]
    ) -> tuple[Tensor, Tensor]:
        """Give the states (texts, hidden) and the logits (texts, tokens) at each text's slot."""
        rows = [torch.tensor(each) for each in inputs]
        tokens = pad_sequence(rows, True, self.tokenizer.pad_token_id or 0).to(self.device)
        real = pad_sequence([torch.ones_like(row) for row in rows], True).to(self.device)
        states: list[Tensor] = []

        def keep_slots(module: nn.Module, given: Any, output: Any) -> None:
            """Pass on only the slots' states, since scoring the whole vocabulary is costly."""
            states.append(output.last_hidden_state[range(len(slots)), slots])
            output.last_hidden_state = states[0][:, None]

        with network.base_model.register_forward_hook(keep_slots), sdpa_kernel(_ATTENTION):
            logits = network(input_ids=tokens, attention_mask=real).logits
        return states[0], logits[:, 0, : len(self.tokenizer)].float()


@lru_cache(maxsize=2)
def load_language_model(name: str, precision: Precision, device: str) -> LanguageModel:
    """Open a language model once, for all the methods that name it."""
    return LanguageModel(name, precision, device)


def _stamp_files(folder: Path) -> list[tuple[str, int, int]]:
    """List the full path, size and time of last change of each file in a model's folder."""
    files = sorted(path for path in folder.resolve().iterdir() if path.is_file())
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _find_fastest_precision(device: str) -> Precision:
    """Find the precision in which the device is fastest, whether or not it suits a model."""
    if has_bfloat16(device):
        return "bfloat16"
    if device == "cpu" and torch.backends.quantized.engine in ("x86", "fbgemm"):
        return "int8"
    return "float32"


def _quantise(network: nn.Module) -> None:
    """Change the network's linear layers to 8-bit integers, in place."""
    with warnings.catch_warnings(action="ignore"):  # that it will move to another package
        kinds = {nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        torch.ao.quantization.quantize_dynamic(network, kinds, inplace=True)


def _draw_probes(tokens: Sequence[int]) -> list[list[list[int]]]:
    """Draw texts on which to compare two precisions, as the tokens before and after a slot.

    They are drawn at random from a model's own `tokens`, so that they belong to no one language.
    They are the same every time, and so is the precision that they lead to.
    """
    return np.random.default_rng(0).choice(tokens, (_PROBES, 2, _PROBE_REACH)).tolist()


def _measure_drift(exact_logits: Tensor, fast_logits: Tensor) -> float:
    """Measure the share of the probability that went to other tokens, from 0 to 1.

    This is the mean total variation distance between two sets of logits, each (texts, tokens).
    """
    differences = exact_logits.softmax(1) - fast_logits.softmax(1)
    distances = differences.abs().sum(1) / 2
    return distances.nan_to_num(1).mean().item()  # an overflow counts as the worst result
