"""The settings that the commands read themselves, with their types and defaults.

A config may have further keys, such as those that its interpolations use. `register_defaults`
hands Hydra these defaults and those of the other classes, so that no YAML file repeats them.
"""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from hydra.core.config_store import ConfigStore
from pydantic import BeforeValidator, ConfigDict

from fsldep import models
from fsldep.core.settings import Count, Flag, Name, Natural, Positive, list_defaults, read_fields
from fsldep.corpus.settings import DataSettings
from fsldep.errors import FsldepError
from fsldep.evaluation import benchmarks
from fsldep.fewshot.learned.method import Schedule
from fsldep.fewshot.registry import METHODS
from fsldep.parsing.neural.treebank import ParserSchedule

_CRW = list_defaults(benchmarks.ContextualRareWords)


def _to_list(value: object) -> object:
    """Let a single name stand for a list of one."""
    return [value] if isinstance(value, str) else value


Names = Annotated[Sequence[Name], BeforeValidator(_to_list)]


@dataclass(frozen=True, kw_only=True)
class ScoringSettings:
    """The keys under `evaluation`."""

    benchmarks: Names = ()  # those that run; conf/common.yaml lists those that `benchmark` chose
    test: Flag = True  # whether the test splits are scored; sweeps do not score them
    dev: Flag = True  # whether the development splits are scored, under dev/
    crw_sentences: Count = _CRW["sentences"]  # for each rare word; 2n - 1 give scores up to n
    crw_dev_sentences: Count = _CRW["dev_sentences"]
    crw_draws: Count = _CRW["draws"]
    disguise: Flag = True  # whether the parser gets a made-up noun in the target's place


@dataclass(frozen=True, kw_only=True)
class EpochScoringSettings(ScoringSettings):
    """The keys under `evaluation` in a run that trains a background model."""

    every_n_epochs: Natural = 1  # 0 scores only at the end
    fit_each_time: Names = ("alacarte",)  # the learned methods that are fitted and scored then too


@dataclass(frozen=True, kw_only=True)
class PretrainedSettings:
    """The keys under `pretrained`, for a model or a parser that starts from given vectors."""

    vectors: Name | None = None  # a space, a vector file or spacy:MODEL
    limit: Count | None = None  # read only this many of another tool's vectors
    allow_pickle: Flag = False  # trust a file that gensim saved, which can run any code

    def __post_init__(self) -> None:
        for key, value in read_fields(self).items():
            if value and not self.vectors:
                raise FsldepError(
                    f"pretrained.{key} needs pretrained.vectors. Set both or neither."
                )


@dataclass(frozen=True, kw_only=True)
class PretrainedModelSettings(PretrainedSettings):
    """The keys under `pretrained` for a background model. The vectors also set model.dim."""

    freeze: Flag = False  # keep all their words and vectors as they are, and learn only matrices
    keep: Flag = False  # with `freeze`, the space also keeps their counts and their fits

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep and not self.freeze:
            raise FsldepError("pretrained.keep needs pretrained.freeze=true.")


@dataclass(frozen=True, kw_only=True)
class PretrainedParserSettings(PretrainedSettings):
    """The keys under `pretrained` for a parser."""

    fewshot: Name | None = None  # a method that infers the treebank's words that the vectors lack


@dataclass(frozen=True, kw_only=True)
class CheckpointSettings:
    """When a checkpoint is written, besides on SIGTERM or Ctrl-C and after each epoch."""

    minutes: Positive | None = 10
    steps: Count | None = None


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """What every command that writes a run's folder has."""

    resume: Flag = False  # go on with the run in `out`, if there is one


@dataclass(frozen=True, kw_only=True)
class TrainSettings(RunSettings):
    """The settings of `fsldep train`."""

    seed: Natural = 0
    data: DataSettings
    pretrained: PretrainedModelSettings = PretrainedModelSettings()
    evaluation: EpochScoringSettings = EpochScoringSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()
    objective: Name | None = None  # the dev/ score that a job hands to Hydra's sweeper
    example: Name | None = None  # a sentence with ___, whose vector's neighbours end the run


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(RunSettings):
    """The settings of `fsldep evaluate`."""

    space: Name | None = None  # the folder `space` of a run, a vector file, or spacy:MODEL
    limit: Count | None = None  # read only this many of another tool's vectors
    allow_pickle: Flag = False  # trust a file that gensim saved, which can run any code
    seed: Natural | None = None  # None takes a stored fit whatever its seed, or else fits with 0
    refit: Flag = False  # fit even a method that the space holds, and replace it there
    data: DataSettings  # the corpus to fit on; with no path, the one that trained the space
    evaluation: ScoringSettings = ScoringSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()
    objective: Name | None = None  # the dev/ score that a job hands to Hydra's sweeper


@dataclass(frozen=True, kw_only=True)
class TreebankSettings:
    """The keys under `treebank`. Each split is a CoNLL-U file, or a folder of them."""

    train: Name | None = None
    dev: Name | None = None
    test: Name | None = None  # optional, and scored only once, at the end
    encoding: Name = "utf-8"


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """The keys under `parser`, for the network that chooses the transitions."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    hidden: Count = 200
    fit: ParserSchedule = ParserSchedule()


@dataclass(frozen=True, kw_only=True)
class TaggerSettings(NetworkSettings):
    """The keys under `tagger`."""

    window: Count = 2  # words on each side
    combine: Literal["concatenate", "sum", "average", "weighted"] = "concatenate"  # their vectors
    fit: ParserSchedule = ParserSchedule(epochs=8, batch_size=512, rate=4e-3, word_dropout=1)


@dataclass(frozen=True, kw_only=True)
class ParserSettings(RunSettings):
    """The settings of `fsldep train-parser`, which `fsldep distil` has too."""

    treebank: TreebankSettings = TreebankSettings()
    # spaCy's code, which chooses the tokenizer and the stop words; xx suits any language. None
    # takes it from a file name like fr_gsd-ud-train.conllu, or else takes xx.
    language: Name | None = None
    seed: Natural = 0
    dim: Count = 50  # the width of the word, affix, tag and label embeddings
    pretrained: PretrainedParserSettings = PretrainedParserSettings()
    tagger: TaggerSettings = TaggerSettings()
    parser: NetworkSettings = NetworkSettings()


def register_defaults() -> None:
    """Make each class an option of Hydra's config group `from_class`.

    Importing the package of configs calls this. A YAML file gets a key for each of a class's
    settings, which the command line can then override, by including that option:

        defaults:
          - /from_class/SkipGram@_here_
    """
    classes = [
        *(models.KernelModel, models.SkipGram, models.DependencySkipGram),
        *(models.DependencyMatrix, models.Joint),
        *(pkgutil.resolve_name(path) for path in METHODS.values()),
        *(benchmarks.Definitions, benchmarks.HeldoutWords),
        *(benchmarks.WordPairs, benchmarks.WordUsageGraphs),
        *(Schedule, DataSettings, TrainSettings, EvaluateSettings, ParserSettings),
    ]
    for each in classes:
        defaults = list_defaults(each)
        if not defaults.get("name"):  # a method is then named by its kind
            defaults.pop("name", None)
        ConfigStore.instance().store(each.__name__, defaults, group="from_class")
