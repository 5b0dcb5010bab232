"""A tagger and a parser with what they know, in memory and on disk."""

import hashlib
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fsldep.core.files import (
    atomic,
    read_arrays,
    read_json,
    verify_checksums,
    write_arrays,
    write_json,
)
from fsldep.core.sentence import TOKEN, Sentences
from fsldep.errors import FsldepError
from fsldep.parsing.neural import batched, compiled
from fsldep.parsing.neural.lexicon import Lexicon
from fsldep.parsing.neural.manifest import FORMAT, ROOT, manifest_of
from fsldep.parsing.neural.network import MoveScorer
from fsldep.parsing.neural.tagger import Tagger, windows
from fsldep.parsing.neural.treebank import Tag, Treebank

NO_TAG = ("_", "_")


class ParserModel(nn.Module):
    def __init__(
        self,
        lexicon: Lexicon,
        start: Tensor | None,
        *,
        tags: list[Tag],
        labels: list[str],
        language: str,
        sizes: dict[str, Any],
    ) -> None:
        """`labels` are those of arcs. `sizes` has `dim`, and the `tagger`'s and the `parser`'s."""
        super().__init__()
        self.lexicon, self.start, self.sizes = lexicon, start, sizes
        self.tags, self.labels, self.language = tags, labels, language
        dim = sizes["dim"]
        self.tagger = Tagger(lexicon, start, len(tags), dim=dim, **sizes["tagger"])
        self.network = MoveScorer(
            lexicon, start, len(tags), len(labels), dim=dim, **sizes["parser"]
        )
        self._terms: compiled.Terms | None = None

    @torch.no_grad()
    def analyse(
        self,
        words: np.ndarray,
        names: list[str],
        starts: np.ndarray,
        tags: np.ndarray | None = None,
    ) -> Treebank:
        """Tag and parse tokens, which are indices into `names`. Given `tags` are kept."""
        device = self.network.output.weight.device
        rows = torch.from_numpy(self.lexicon.encode(names)).to(device)
        tags = self._tag(rows, words, starts) if tags is None else tags
        padded = [np.append(words, len(names)), np.append(tags, len(self.tags)), starts]
        padded = [each.astype(np.int64) for each in padded]
        if device.type == "cpu":
            self._terms = self._terms or compiled.Terms.of(self.network)
            ids, vectors = rows[:, 0].contiguous(), self.network.words(rows[:, 0])
            heads, labels = compiled.decode(self._terms, ids.numpy(), vectors.numpy(), *padded)
        else:
            indices, *rest = (torch.from_numpy(each).to(device) for each in padded)
            found = batched.decode(self.network, rows[indices, 0], *rest)
            heads, labels = (each.cpu().numpy() for each in found)
        tokens = np.empty(len(words), TOKEN)
        tokens["word"], tokens["head"] = words, heads - np.arange(len(words))
        tokens["label"] = labels
        parses = Sentences(tokens, starts, names, [*self.labels, ROOT])
        return Treebank(parses, tags, [*self.tags, NO_TAG])

    def forget(self) -> None:
        """Call this when the weights have changed."""
        self._terms = None

    def tag(self, words: np.ndarray, names: list[str], starts: np.ndarray) -> np.ndarray:
        """The tags alone."""
        rows = torch.from_numpy(self.lexicon.encode(names)).to(self.network.output.weight.device)
        return self._tag(rows, words, starts)

    def _tag(self, rows: Tensor, words: np.ndarray, starts: np.ndarray) -> np.ndarray:
        around = torch.from_numpy(windows(words, starts, self.tagger.window, len(rows) - 1))
        return self.tagger.tag(rows, around.to(rows.device)).cpu().numpy()

    def save(self, folder: Path) -> None:
        tensors = self.state_dict() | ({} if self.start is None else {"start": self.start})
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise FsldepError("Training diverged, so no parser was saved. Lower the rates.")
        lexicon = {name: getattr(self.lexicon, name) for name in ("words", "learned", "affixes")}
        about = {name: getattr(self, name) for name in ("language", "labels", "tags", "sizes")}
        digest = hashlib.sha256(repr([lexicon, about]).encode())
        for array in arrays.values():
            digest.update(np.ascontiguousarray(array).data)
        with atomic(folder) as scratch:
            write_arrays(scratch / "weights.safetensors", arrays)
            checksum = write_json(scratch / "lexicon.json", lexicon, indent=None)
            about |= {"checksums": {"lexicon.json": checksum}}
            named = {"format": FORMAT, "fingerprint": digest.hexdigest()[:20]}
            write_json(scratch / "parser.json", named | about, indent=None)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with manifest_of(folder) as manifest, torch.random.fork_rng(devices=[]):
            verify_checksums(folder, manifest["checksums"])
            arrays = read_arrays(folder / "weights.safetensors")[0]
            tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
            model = cls(
                Lexicon(**read_json(folder / "lexicon.json")),
                tensors.pop("start", None),
                tags=[(universal, specific) for universal, specific in manifest["tags"]],
                **{name: manifest[name] for name in ("labels", "language", "sizes")},
            )
            try:
                model.load_state_dict(tensors)
            except RuntimeError as error:
                raise ValueError("its weights do not fit its description") from error
        return model
