"""The runs of `train-parser` and `distil`, which train a tagger and a parser and save them.

`train-parser` learns from a treebank. `distil` first makes one, by letting spaCy parse a corpus.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from itertools import accumulate, chain, compress
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch.loggers import Logger
from omegaconf import DictConfig

from fsldep.core.files import atomic, read_json, write_json
from fsldep.core.progress import show_progress
from fsldep.core.sentence import Sentence
from fsldep.core.settings import Probability, check_value, flatten_settings
from fsldep.core.vocabulary import is_punctuation
from fsldep.corpus.formats.treebanks import MAX_TREE, read_treebank, to_conllu
from fsldep.corpus.readers import cut_batches
from fsldep.corpus.settings import DataSettings, TokenCount
from fsldep.corpus.sources import read_corpus
from fsldep.errors import FsldepError
from fsldep.fewshot.registry import find_method
from fsldep.inference.extend import extend_space
from fsldep.inference.infer import infer_all
from fsldep.parsing.interface import find_parser
from fsldep.parsing.languages import guess_language, make_blank_pipeline
from fsldep.parsing.locations import SPACY_ENGLISH
from fsldep.parsing.neural import training
from fsldep.parsing.neural.model import ParserModel
from fsldep.parsing.neural.networks import to_lexicon_form
from fsldep.parsing.neural.training import MAX_TAGS
from fsldep.parsing.neural.treebank import Tag, Treebank
from fsldep.parsing.spacy_parser import SpacyParser, from_span
from fsldep.runtime.config import read_settings, require_path, to_plain
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.devices import first_device, local_devices
from fsldep.runtime.folder import Identity, RunFolder
from fsldep.runtime.loggers import open_loggers, quieten_lightning
from fsldep.runtime.ranks import Ranks
from fsldep.runtime.settings import ParserSettings
from fsldep.runtime.trainer import make_fitting_trainer
from fsldep.space import VectorSpace
from fsldep.space.formats.load import open_space
from fsldep.uses.requests import Request

log = logging.getLogger(__name__)

_MAX_SENTENCES = 16  # from which a missing word's vector is inferred
_DEV_EVERY = 50  # one in so many of the teacher's sentences is for development
_FREE_DATA_KEYS = ("workers", "gpus", "scheduler")  # which a resumed run of `distil` may change


def train_parser(config: DictConfig, folder: Path) -> float:
    """Do a run of `train-parser`, and return the development LAS, which a sweep maximises."""
    run = ParserTraining(config, folder, "train-parser")
    with run.folder.claim():
        return run.train_and_score(flatten_settings(asdict(run.settings.treebank), "treebank."))


def distil(config: DictConfig, folder: Path) -> float:
    """Do a run of `distil`, and return the development LAS: the agreement with the teacher."""
    config.data.parser = config.data.parser or SPACY_ENGLISH
    plan = CorpusPlan(read_settings(config, DataSettings, "data"), [first_device(config.trainer)])
    teacher, config.language = plan.parser_and_language
    if not isinstance(teacher, SpacyParser):  # a store's own parser may be unable to teach
        teacher = find_parser(config.data.parser)
    if not isinstance(teacher, SpacyParser):
        raise FsldepError("data.parser is the teacher here. Set it to a spaCy model.")
    max_tokens = check_value("tokens", config.tokens, TokenCount | None)
    plain_share = check_value("plain_share", config.plain_share, Probability)
    data = {k: v for k, v in to_plain(config.data).items() if k not in _FREE_DATA_KEYS}
    source = flatten_settings({"teacher": teacher.identity(), "tokens": max_tokens, "data": data})
    source["plain_share"] = plain_share

    treebank = folder / "treebank"
    for name in ("train", "dev"):
        config.treebank[name] = str(treebank / f"{name}.conllu")
    run = ParserTraining(config, folder, "distil")
    with run.folder.claim():
        if treebank.exists() and not run.folder.resume:
            raise FsldepError(f"{treebank} exists. Add resume=true, or choose another out.")
        run.folder.check(source)
        if not treebank.exists():
            run.check_saved_parser(source)
            run.folder.record(source | run.identity)
            with atomic(treebank) as scratch:
                scratch.mkdir()
                _write_treebank(plan, teacher.name, max_tokens, plain_share, scratch)
        return run.train_and_score(source)


class ParserTraining:
    """The training of a tagger and a parser. Making it checks the settings."""

    def __init__(self, config: DictConfig, folder: Path, command: str) -> None:
        quieten_lightning()
        self.config = config
        self.settings = settings = read_settings(config, ParserSettings)
        self.folder = RunFolder(folder, command, resume=settings.resume)
        local_devices(config.trainer, Ranks.detect())
        guessed = guess_language(Path(str(settings.treebank.train)))
        self.language = (settings.language or guessed).lower()
        log.info("The parser's language is %s", self.language)
        make_blank_pipeline(self.language)  # which refuses an unknown language

        chosen = asdict(settings) | {"language": self.language}
        del chosen["resume"], chosen["treebank"]
        self.identity = flatten_settings(chosen)

    def check_saved_parser(self, source: Identity) -> None:
        """Refuse a parser of other settings. Until one is saved, the settings may change."""
        if (self.folder.path / "parser").exists():
            self.folder.check(source | self.identity)

    def train_and_score(self, source: Identity) -> float:
        """Do what is left of the run, print its scores, and return the development LAS.

        `source` is the part of the run's identity that says where the treebank comes from.
        """
        self.check_saved_parser(source)
        if not self.folder.is_finished:
            self._train_and_score(source | self.identity)
        scores = read_json(self.folder.path / "metrics.json")
        for key, value in scores.items():
            decimals = 2 if isinstance(value, float) else 0
            print(f"{key:<36}{value:>8,.{decimals}f}")
        print(f"The parser and metrics.json are in {self.folder.path}")
        return scores["dev/own_tags/las"]

    def _train_and_score(self, identity: Identity) -> None:
        settings, path = self.settings, self.folder.path
        splits = self._read_splits()
        train = splits.pop("train")
        # The words that are not in such a set also get scores of their own, under its name.
        subsets = {"unknown": {*map(to_lexicon_form, train.sentences.words)}}
        start, pretrained = settings.pretrained, None
        if start.vectors:
            space = open_space(start.vectors, limit=start.limit, allow_pickle=start.allow_pickle)
            space = space.trained
            subsets["novel"] = subsets["unknown"] | {*map(to_lexicon_form, space.vocabulary.keys)}
            if start.fewshot:
                space = _infer_missing_words(space, [train, *splits.values()], start.fewshot)
            keys = space.vocabulary.keys
            pretrained = list(keys), space.vectors[list(keys.values())]

        self.folder.begin(self.config)
        self.folder.record(identity)
        with open_loggers(self.folder, self.config, "parser") as loggers:
            if not (path / "parser").exists():
                self._train(train, splits["dev"], pretrained, loggers).save(path / "parser")
            model = ParserModel.load(path / "parser")
            scores: dict[str, float] = {}
            for name, split in splits.items():
                for tags in ("gold", "own"):
                    found = training.score_parser(
                        model, split, gold_tags=tags == "gold", subsets=subsets
                    )
                    scores |= {f"{name}/{tags}_tags/{key}": found[key] for key in found}
            for logger in loggers:
                logger.log_metrics(scores)
            write_json(path / "metrics.json", scores)

    def _read_splits(self) -> dict[str, Treebank]:
        files = self.settings.treebank
        splits = {}
        for name in ("train", "dev", "test") if files.test else ("train", "dev"):
            key = f"treebank.{name}"
            path = require_path(getattr(files, name), key, "FILE")
            splits[name] = read_treebank(path, files.encoding, key)
        return splits

    def _train(
        self,
        train: Treebank,
        dev: Treebank,
        pretrained: tuple[list[str], np.ndarray] | None,
        loggers: list[Logger],
    ) -> ParserModel:
        settings = self.settings
        sizes = {key: asdict(settings)[key] for key in ("dim", "tagger", "parser")}
        del sizes["tagger"]["fit"], sizes["parser"]["fit"]
        torch.manual_seed(settings.seed)
        model = training.build_parser_model(train, self.language, sizes, pretrained)
        schedules = settings.tagger.fit, settings.parser.fit
        make_trainer = partial(make_fitting_trainer, self.config.trainer, self.folder.path, loggers)
        training.fit(model, train, dev, schedules, make_trainer, settings.seed)
        return model


def _infer_missing_words(
    space: VectorSpace, treebanks: Sequence[Treebank], method: str
) -> VectorSpace:
    """Extend the space with the treebanks' words that it lacks, inferred from their bare text."""
    texts: dict[str, list[str]] = defaultdict(list)
    for words in (parse.words for treebank in treebanks for parse in treebank.sentences):
        for word, row in zip(words, space.vocabulary.ids(words), strict=True):
            if row < 0 and word.isalpha() and len(texts[word.lower()]) < _MAX_SENTENCES:
                texts[word.lower()].append(" ".join(words))
    requests = [Request(word, sentences) for word, sentences in texts.items()]
    results = infer_all(space, requests, find_method(method, space))
    space = extend_space(space, results, replace=False)
    log.info(f"Inferred {space.inferred:,} of the {len(texts):,} words that the space lacks")
    return space


def _write_treebank(
    plan: CorpusPlan, teacher: str, max_tokens: int | None, plain_share: float, folder: Path
) -> None:
    """Let the teacher parse the start of a corpus, into train.conllu and dev.conllu.

    A `plain_share` of the training sentences are then put in lower case, and half of those lose
    their punctuation too. So the student learns to parse such text from parses of the full text.
    """
    random = np.random.default_rng(0)
    parser = SpacyParser(teacher, gpu=bool(plan.workers.gpus), tags=True)
    texts = read_corpus(plan.source(), plan.reader, plan.data.format)
    jobs = (partial(_parse_with_tags, parser, batch) for batch in cut_batches(texts))
    with (
        closing(plan.workers.run(jobs)) as done,
        (folder / "train.conllu").open("w", encoding="utf-8") as train,
        (folder / "dev.conllu").open("w", encoding="utf-8") as dev,
        show_progress(
            desc=f"Asking {teacher}", total=max_tokens, unit=" tokens", unit_scale=True
        ) as bar,
    ):
        count = tokens = 0
        for count, (parse, tags) in enumerate(chain.from_iterable(done), 1):
            tokens += len(tags)
            bar.update(len(tags))
            is_dev = count % _DEV_EVERY == 0
            if not is_dev and random.random() < plain_share:
                parse = parse._replace(words=[word.lower() for word in parse.words])
                if random.random() < 0.5:
                    parse, tags = _drop_punctuation(parse, tags)
            (dev if is_dev else train).write(to_conllu([(parse, tags)]))
            if max_tokens and tokens >= max_tokens:
                break
    if count < _DEV_EVERY:
        raise FsldepError(
            f"Distilling needs {_DEV_EVERY} sentences at the very least, and got {count}. Check "
            "data.path, data.min_words and tokens."
        )


def _drop_punctuation(parse: Sentence, tags: list[Tag]) -> tuple[Sentence, list[Tag]]:
    """Leave out the marks of punctuation, apart from any that is a head."""
    kept = [not is_punctuation(word) or at in parse.heads for at, word in enumerate(parse.words)]
    places = list(accumulate(kept, initial=0))
    heads = [places[head] for head in compress(parse.heads, kept)]
    bare = Sentence([*compress(parse.words, kept)], heads, [*compress(parse.labels, kept)])
    return bare, [*compress(tags, kept)]


def _parse_with_tags(
    teacher: SpacyParser, batch: list[str | Sentence]
) -> list[tuple[Sentence, list[Tag]]]:
    """Give the teacher's parse and tags of each sentence. Any earlier parse is dropped."""
    parses = []
    use_fine_tags = len(teacher.pipeline().pipe_labels.get("tagger", ())) <= MAX_TAGS
    with teacher.docs(each if isinstance(each, str) else each.words for each in batch) as docs:
        for span in chain.from_iterable(doc.sents for doc in docs):
            if not (span.doc.has_annotation("TAG") or span.doc.has_annotation("POS")):
                raise FsldepError(f"{teacher.name} has no tagger. Choose another data.parser.")
            # spaCy's rules derive an English UPOS from the parse, which a window cannot see.
            tags = [
                ("_", token.tag_) if use_fine_tags and token.tag_ else (token.pos_ or "X", "_")
                for token in span
            ]
            parse = from_span(span)
            roots = sum(head == index for index, head in enumerate(parse.heads))
            if roots == 1 and len(span) <= MAX_TREE:
                parses.append((parse, tags))
    return parses
