"""The settings of the config group `data`: where a corpus is, and how it is read."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from fsldep.core.settings import Count, Flag, Name, Natural


def _to_whole_number(value: object) -> object:
    """Let a large count be written as 1e8, which YAML reads as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _to_strings(value: object) -> list[str] | str:
    """Undo YAML's reading of a word such as 2020 as a number."""
    return [str(word) for word in value] if isinstance(value, list) else str(value)


TokenCount = Annotated[Count, BeforeValidator(_to_whole_number)]
WordsOrFile = Annotated[list[str] | str, BeforeValidator(_to_strings)]


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """Which corpus to use, and how to read, parse and filter it. docs/data.md has the details."""

    # Where the corpus is. Give one of `path`, `builtin` and `dataset`.
    path: Name | None = None  # a file, a folder of files, or a prepared store
    builtin: Literal["sample", "wiki38m"] | None = None
    dataset: Name | None = None  # a data set on the Hugging Face Hub, as OWNER/NAME
    subset: Name | None = None  # the data set's subset; {language} stands for the language's code
    split: Name = "train"
    revision: Name | None = None  # None takes the latest when the data set is first used

    # How its files are read.
    format: Name = "auto"  # or one of those in docs/data.md, such as text, conllu or csv
    encoding: Name = "utf-8"
    column: Name = "text"  # a table's heading or, where it has none, the column's number
    sheet: Name | None = None  # of a workbook; None takes the one that has that column
    replace: Any = ()  # [PATTERN, REPLACEMENT] pairs for re.sub, for each line of raw text
    min_words: Count = 1  # shorter lines of raw text are left out
    max_tokens: TokenCount | None = None  # take only the first sentences, up to this many tokens

    # How it is parsed. The same parser reads the benchmarks.
    # That is fast, a spaCy model's name, or a parser's folder. None takes fast for raw text, and
    # en_core_web_sm for a corpus that comes parsed. A store or a resumed run keeps its own.
    parser: Name | None = None
    language: Name | None = None  # a code such as fr, for the stop words; None takes the parser's
    parse: Flag | None = None  # false only tokenises raw text; None parses if the run reads parses
    workers: Count | None = None  # processes that parse; None: one for each core, or 4 for a GPU
    # How many GPUs parse. None takes the run's, if the parser can use them. With a scheduler, 1
    # means each worker's own.
    gpus: Natural | None = None
    scheduler: Name | None = None  # a Dask scheduler's address or file; its workers then parse

    # What is trained on.
    lowercase: Flag = True
    min_count: Count = 5  # rarer words are not in the vocabulary
    exclude_words: WordsOrFile | None = None  # a list, a file of words, or crw for its rare words
    heldout_words: Natural = 1000  # the most words in the heldout test; 0 trains on all sentences
    block_tokens: Count | None = None  # tokens in one step of one rank; None suits the corpus
    loaders: Natural | None = None  # DataLoader processes; None: 1 for 6 threads, or 3 for a GPU
