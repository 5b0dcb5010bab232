"""A tagger and a parser together: how they analyse tokens on either device, and their files."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from fsldep.core.files import (
    atomic,
    make_fingerprint,
    read_arrays,
    read_json,
    verify_checksums,
    write_arrays,
    write_json,
)
from fsldep.core.sentence import TOKEN, Sentences
from fsldep.errors import FsldepError
from fsldep.parsing.locations import FORMAT, open_parser_manifest
from fsldep.parsing.neural.networks import Lexicon, MoveScorer, Tagger, make_windows
from fsldep.parsing.neural.transitions import (
    BELOW,
    FEATURE_CHILDREN,
    LEFT,
    LINK_ROWS,
    RIGHT,
    SHIFT,
    HiddenTerms,
    decode_on_cpu,
)
from fsldep.parsing.neural.treebank import NO_TAG, ROOT, Tag, Treebank


class ParserModel(nn.Module):
    """A tagger and a parser, with the words, tags and labels that they know.

    Args:
        lexicon: The words and affixes that have embeddings.
        start: What `project_pretrained` returned, if there are pretrained vectors.
        tags: The part-of-speech tags, the commonest first.
        labels: The labels of arcs, which do not include the root's.
        language: The language's code, which chooses the tokeniser.
        sizes: `dim`, and under `tagger` and `parser` each network's other keyword arguments.
    """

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
        super().__init__()
        self.lexicon, self.start, self.sizes = lexicon, start, sizes
        self.tags, self.labels, self.language = tags, labels, language
        dim = sizes["dim"]
        self.tagger = Tagger(lexicon, start, len(tags), dim=dim, **sizes["tagger"])
        self.network = MoveScorer(
            lexicon, start, len(tags), len(labels), dim=dim, **sizes["parser"]
        )
        self._terms: HiddenTerms | None = None

    @torch.no_grad()
    def analyse(
        self,
        words: np.ndarray,
        names: list[str],
        starts: np.ndarray,
        tags: np.ndarray | None = None,
    ) -> Treebank:
        """Tag and parse some sentences.

        Args:
            words: For each token, an index into `names`.
            names: The distinct words.
            starts: Where each sentence starts, and then the number of tokens.
            tags: Each token's tag, to use in place of the tagger's.
        """
        rows = self._encode(names)
        if tags is None:
            tags = self._tag_rows(rows, words, starts)
        heads, labels = self._decode(rows[:, 0].contiguous(), words, tags, starts)
        tokens = np.empty(len(words), TOKEN)
        tokens["word"] = words
        tokens["head"] = heads - np.arange(len(words))
        tokens["label"] = labels
        parses = Sentences(tokens, starts, names, [*self.labels, ROOT])
        return Treebank(parses, tags, [*self.tags, NO_TAG])

    def tag(self, words: np.ndarray, names: list[str], starts: np.ndarray) -> np.ndarray:
        """Tag some sentences without parsing them. The arguments are as in `analyse`."""
        return self._tag_rows(self._encode(names), words, starts)

    def clear_precomputed(self) -> None:
        """Drop what was computed from the weights. Call this whenever they have changed."""
        self._terms = None

    def _encode(self, names: list[str]) -> Tensor:
        return torch.from_numpy(self.lexicon.encode(names)).to(self.network.output.weight.device)

    def _tag_rows(self, rows: Tensor, words: np.ndarray, starts: np.ndarray) -> np.ndarray:
        windows = make_windows(words, starts, self.tagger.window, no_token=len(rows) - 1)
        return self.tagger.tag(rows, torch.from_numpy(windows).to(rows.device)).cpu().numpy()

    def _decode(
        self, ids: Tensor, words: np.ndarray, tags: np.ndarray, starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find each token's head and label, with the decoder that suits the model's device."""
        # Both decoders take a last entry that stands for no token.
        words = np.append(words, len(ids) - 1).astype(np.int64)
        tags = np.append(tags, len(self.tags)).astype(np.int64)
        starts = starts.astype(np.int64)
        if ids.is_cpu:
            self._terms = self._terms or self.network.precompute()
            vectors = self.network.words(ids)
            return decode_on_cpu(self._terms, ids.numpy(), vectors.numpy(), words, tags, starts)
        indices, *rest = (torch.from_numpy(each).to(ids.device) for each in (words, tags, starts))
        heads, labels = decode_on_gpu(self.network, ids[indices], *rest)
        return heads.cpu().numpy(), labels.cpu().numpy()

    def save(self, folder: Path) -> None:
        """Write the parser to a new folder."""
        arrays = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        if self.start is not None:
            arrays["start"] = self.start.cpu().numpy()
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise FsldepError("Training diverged, so no parser was saved. Lower the rates.")
        lexicon = {name: getattr(self.lexicon, name) for name in ("words", "learned", "affixes")}
        about = {name: getattr(self, name) for name in ("language", "labels", "tags", "sizes")}
        fingerprint = make_fingerprint(repr([lexicon, about]), *arrays.values())
        with atomic(folder) as scratch:
            write_arrays(scratch / "weights.safetensors", arrays)
            checksums = {"lexicon.json": write_json(scratch / "lexicon.json", lexicon, indent=None)}
            manifest = {"format": FORMAT, "fingerprint": fingerprint, **about}
            write_json(scratch / "parser.json", manifest | {"checksums": checksums}, indent=None)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a saved parser, and leave PyTorch's random state as it was."""
        with open_parser_manifest(folder) as manifest, torch.random.fork_rng(devices=[]):
            verify_checksums(folder, manifest["checksums"])
            arrays, _ = read_arrays(folder / "weights.safetensors")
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


@torch.no_grad()
def decode_on_gpu(
    network: MoveScorer, words: Tensor, tags: Tensor, starts: Tensor
) -> tuple[Tensor, Tensor]:
    """Parse greedily, with all unfinished sentences taking their next move together.

    This gives what `decode_on_cpu` does, but here `words` are the lexicon's ids. No step reads a
    value back from the device.
    """
    size = len(words) - 1
    lengths, order = starts.diff().sort(descending=True)  # so that the unfinished come first
    front, ends = starts[order], starts[order + 1]
    top = torch.full_like(ends, size)
    # Sentences whose move does not concern an array write to a spare last entry.
    spare = size + 1
    links = torch.full((LINK_ROWS, size + 2), size, device=words.device)
    heads = torch.arange(size + 2, device=words.device)
    labels = torch.full_like(heads, network.labels.num_embeddings - 1)
    move_counts = (2 * lengths - 1).tolist()  # of the unfinished sentences
    for step in range(max(move_counts, default=0)):
        while move_counts[-1] <= step:
            move_counts.pop()
        top, front, ends = (each[: len(move_counts)] for each in (top, front, ends))
        seen = _gather_feature_tokens(links, top, front, ends, size)
        second, third = seen[:, 1], seen[:, 2]  # on the stack
        scores = network(words[seen], tags[seen], labels[seen[:, -FEATURE_CHILDREN:]])
        best_arc = scores[:, SHIFT + 1 :].max(1)
        shifts = (second == size) | ((front < ends) & (scores[:, SHIFT] >= best_arc.values))

        leftward = best_arc.indices % 2 == 0
        side = torch.where(leftward, LEFT, RIGHT)
        head = top.where(leftward, second).masked_fill(shifts, spare)
        child = second.where(leftward, top).masked_fill(shifts, spare)
        heads[child] = head
        labels[child] = best_arc.indices // 2
        links[side + 1, head] = links[side, head]
        links[side, head] = child
        below = top.where(shifts, third)
        top = front.where(shifts, head)
        front = front + shifts
        links[BELOW, top] = below
    return heads[:size], labels[:size]


def _gather_feature_tokens(
    links: Tensor, top: Tensor, front: Tensor, ends: Tensor, no_token: int
) -> Tensor:
    """Do what `find_feature_tokens` does, for many sentences at once: (sentences, features)."""
    second = links[BELOW, top]
    found = [top, second, links[BELOW, second]]
    found += [(front + ahead).where(front + ahead < ends, no_token) for ahead in range(3)]
    for token in (top, second):
        left, second_left, right, second_right = links[LEFT:, token]
        found += [left, second_left, right, second_right, links[LEFT, left], links[RIGHT, right]]
    return torch.stack(found, 1)
