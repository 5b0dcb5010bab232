"""A run of `distil`: train the fast parser on what spaCy makes of a corpus's first tokens."""

from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

from omegaconf import DictConfig
from tqdm import tqdm

from fsldep.core.files import atomic, read_json, write_json
from fsldep.core.sentence import Sentence
from fsldep.core.settings import check_value
from fsldep.corpus.formats.treebanks import MAX_TREE, to_conllu
from fsldep.corpus.prepare import read_corpus
from fsldep.corpus.readers import batches
from fsldep.corpus.settings import DataSettings, TokenCount
from fsldep.corpus.workers import run_jobs
from fsldep.errors import FsldepError
from fsldep.parsing.neural.training import MAX_TAGS
from fsldep.parsing.spacy_parser import SpacyParser, from_span
from fsldep.runtime.config import read_settings, to_plain
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.folder import claimed
from fsldep.runtime.parser_training import ParserTraining

_DEV_EVERY = 50  # sentences
_SOURCE, _FREE = ".source.json", ("workers", "gpus")


def distil(config: DictConfig, folder: Path) -> float:
    """Returns the development LAS, which here is the agreement with the teacher."""
    plan = CorpusPlan(read_settings(config, DataSettings, "data"))
    teacher, config.language = plan.parser_and_language
    if not isinstance(teacher, SpacyParser):
        raise FsldepError("data.parser is the teacher here. Set it to a spaCy model.")
    data = {key: value for key, value in to_plain(config.data).items() if key not in _FREE}
    source = {"teacher": teacher.identity(), "tokens": config.tokens, "data": data}
    lessons, total = folder / "treebank", check_value("tokens", config.tokens, TokenCount | None)
    for name in ("train", "dev"):
        config.treebank[name] = str(lessons / f"{name}.conllu")
    training = ParserTraining(config, folder)
    with claimed(folder, "train-parser", resume=training.settings.resume):
        if not lessons.exists():
            with atomic(lessons) as scratch:
                write_json(scratch / _SOURCE, source)
                _write_lessons(plan, teacher.name, total, scratch)
        elif not config.resume:
            raise FsldepError(f"{lessons} exists. Add resume=true, or choose another out.")
        elif read_json(lessons / _SOURCE) != source:
            raise FsldepError(f"{lessons} was made with other settings. Choose another out.")
        return training.run()


def _write_lessons(plan: CorpusPlan, teacher: str, total: int | None, folder: Path) -> None:
    workers, gpus = plan.data.workers, plan.data.gpus
    parser = SpacyParser(teacher, gpu=gpus > 0, tags=True)
    texts = read_corpus(plan.source(), plan.reader, plan.data.format)
    jobs = (partial(_taught, parser, batch) for batch in batches(texts))
    with (
        closing(run_jobs(jobs, workers, gpus)) as done,
        (folder / "train.conllu").open("w", encoding="utf-8") as train,
        (folder / "dev.conllu").open("w", encoding="utf-8") as dev,
        tqdm(desc=f"Asking {teacher}", total=total, unit=" tokens", unit_scale=True) as bar,
    ):
        count = tokens = 0
        for count, block in enumerate(chain.from_iterable(done), 1):
            (dev if count % _DEV_EVERY == 0 else train).write(block)
            tokens += (length := block.count("\n") - 1)
            bar.update(length)
            if total and tokens >= total:
                break
    if count < _DEV_EVERY:
        raise FsldepError(
            f"Distilling needs {_DEV_EVERY} sentences at the very least, and got {count}. Check "
            "data.path, data.min_words and tokens."
        )


def _taught(teacher: SpacyParser, batch: list[str | Sentence]) -> list[str]:
    """Each sentence as CoNLL-U. Those that came parsed keep only their tokens."""
    blocks = []
    fine = len(teacher.pipeline().pipe_labels.get("tagger", ())) <= MAX_TAGS
    with teacher.docs(each if isinstance(each, str) else each.words for each in batch) as docs:
        for span in chain.from_iterable(doc.sents for doc in docs):
            if not (span.doc.has_annotation("TAG") or span.doc.has_annotation("POS")):
                raise FsldepError(f"{teacher.name} has no tagger. Choose another data.parser.")
            # spaCy's rules derive an English UPOS from the parse, which a window cannot see.
            tags = [("_", t.tag_) if fine and t.tag_ else (t.pos_ or "X", "_") for t in span]
            parse = from_span(span)
            roots = sum(head == index for index, head in enumerate(parse.heads))
            blocks += [to_conllu([(parse, tags)])] if roots == 1 and len(span) <= MAX_TREE else []
    return blocks
