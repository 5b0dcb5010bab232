"""A run of `train-parser`: train a tagger and a parser on a treebank, score them and save them."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from omegaconf import DictConfig

from fsldep.core.files import read_json, write_json
from fsldep.corpus.formats.treebanks import read_treebank
from fsldep.fewshot.registry import find_method
from fsldep.inference.extend import extend_space
from fsldep.inference.infer import infer_all
from fsldep.parsing.neural import training
from fsldep.parsing.neural.lexicon import form
from fsldep.parsing.neural.model import ParserModel
from fsldep.parsing.neural.splitter import Splitter, language_of
from fsldep.parsing.neural.treebank import Treebank
from fsldep.runtime.config import path_setting, read_settings
from fsldep.runtime.devices import local_devices
from fsldep.runtime.folder import is_finished
from fsldep.runtime.loggers import logged_run, quieten_lightning
from fsldep.runtime.ranks import Ranks
from fsldep.runtime.settings import ParserSettings
from fsldep.runtime.trainer import fitting_trainer
from fsldep.space import VectorSpace
from fsldep.space.formats.load import open_space
from fsldep.uses.requests import Request

log = logging.getLogger(__name__)

_SENTENCES = 16  # from which a missing word's vector is inferred


class ParserTraining:
    """Making it checks the settings."""

    def __init__(self, config: DictConfig, folder: Path) -> None:
        quieten_lightning()
        self.config, self.folder, self.settings = (
            config,
            folder,
            read_settings(config, ParserSettings),
        )
        local_devices(config.trainer, Ranks.detect())
        named = language_of(Path(str(config.treebank.train)))
        self.language = str(config.language or named).lower()
        log.info("The parser's language is %s", self.language)
        Splitter(self.language).pipeline()

    def run(self) -> float:
        """Returns the development LAS, which a sweep maximises."""
        if not is_finished(self.folder):
            self._train()
        scores = read_json(self.folder / "metrics.json")
        for key, value in scores.items():
            print(f"{key:<36}{value:>8,.{2 * isinstance(value, float)}f}")
        print(f"The parser and metrics.json are in {self.folder}")
        return scores["dev/own_tags/las"]

    def _train(self) -> None:
        config, settings, saved = self.config, self.settings, self.folder / "parser"
        names = ["train", "dev", *(["test"] if config.treebank.test else [])]
        splits = {
            name: read_treebank(
                path_setting(config.treebank[name], key, "FILE"), config.treebank.encoding, key
            )
            for name in names
            for key in [f"treebank.{name}"]
        }
        train = splits["train"]
        subsets = {"unknown": {*map(form, train.sentences.words)}}
        pretrained = None
        if (start := settings.pretrained).vectors:
            space = open_space(
                start.vectors, limit=start.limit, allow_pickle=start.allow_pickle
            ).trained
            subsets["novel"] = subsets["unknown"] | {*map(form, space.vocabulary.keys)}
            pretrained = _vectors(space, [*splits.values()], start.fewshot)
        with logged_run(config, self.folder) as loggers:
            if not saved.exists():
                trainer = partial(fitting_trainer, config, self.folder, loggers)
                sizes = {key: asdict(settings)[key] for key in ("dim", "tagger", "parser")}
                del sizes["tagger"]["fit"], sizes["parser"]["fit"]
                torch.manual_seed(settings.seed)
                model = training.new_model(train, self.language, sizes, pretrained)
                schedules = settings.tagger.fit, settings.parser.fit
                training.fit(model, train, splits["dev"], schedules, trainer, settings.seed)
                model.save(saved)
            model = ParserModel.load(saved)
            scores = {
                f"{split}/{tags}_tags/{key}": value
                for split in names[1:]
                for tags in ("gold", "own")
                for key, value in training.scores(
                    model, splits[split], gold_tags=tags == "gold", subsets=subsets
                ).items()
            }
            for logger in loggers:
                logger.log_metrics(scores)
            write_json(self.folder / "metrics.json", scores)


def _vectors(
    space: VectorSpace, treebanks: Sequence[Treebank], method: str | None
) -> tuple[list[str], np.ndarray]:
    """With a few-shot method, also the words that the space lacks, inferred from bare text."""
    if method:
        texts: dict[str, list[str]] = defaultdict(list)
        for words in (parse.words for treebank in treebanks for parse in treebank.sentences):
            for word, row in zip(words, space.vocabulary.ids(words), strict=True):
                if row < 0 and word.isalpha() and len(texts[word.lower()]) < _SENTENCES:
                    texts[word.lower()].append(" ".join(words))
        requests = [Request(*pair) for pair in texts.items()]
        space = extend_space(
            space, infer_all(space, requests, find_method(method, space)), replace=False
        )
        log.info(f"Inferred {space.inferred:,} of the {len(texts):,} words that the space lacks")
    keys = space.vocabulary.keys
    return list(keys), space.vectors[list(keys.values())]
