"""A function for each command, whose arguments and docstring are its `--help`.

In a docstring, \\b keeps the lines of the examples as they are. Most of fsldep imports slow
libraries, so a command imports what it needs only when it runs.
"""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import fsldep
from fsldep.apps.arguments import (
    AllowPickle,
    Column,
    Encoding,
    Format,
    Inflections,
    Json,
    Limit,
    Map,
    Method,
    Model,
    Overwrite,
    Parser,
    Sheet,
    Source,
    Workers,
    name_option,
    number_option,
    path_argument,
    path_option,
)
from fsldep.errors import FsldepError

if TYPE_CHECKING:
    from fsldep.api import Result, Space

_MAPPED_WORDS = 15  # the most confident ones, which --map draws


def infer(
    source: Source,
    word: Annotated[str | None, Argument(metavar="WORD", help="A word or a phrase.")] = None,
    sentences: Annotated[
        list[str] | None,
        Argument(metavar="SENTENCE", help="Each has the word, or ___ in its place."),
    ] = None,
    conllu: Annotated[Path | None, path_option("Parsed sentences for the word.")] = None,
    input: Annotated[
        Path | None, path_option("A table of words and sentences; - is stdin.")
    ] = None,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    method: Method = None,
    model: Model = None,
    inflections: Inflections = False,
    neighbours: Annotated[int, number_option("How many neighbours to print.")] = 10,
    raw: Annotated[
        bool, Option("--raw", help="Keep the sentences' own words among the neighbours.")
    ] = False,
    explain: Annotated[
        bool, Option("--explain", help="Draw the parse with each word's contribution.")
    ] = False,
    picture: Annotated[Path | None, path_option("Save that drawing as .html or .svg.")] = None,
    map: Map = None,
    json: Json = False,
    overwrite: Overwrite = False,
    limit: Limit = None,
    parser: Parser = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Infer a word's vector from a few sentences.

    \b
    examples:
      fsldep infer spacy:en_core_web_md wug "The wug pecked at seeds and flew to its nest."
      fsldep infer runs/best "wug tree" "A ___ sheds its leaves." --explain --picture why.html
      fsldep infer glove.txt --input words.tsv --json
      fsldep infer runs/best --json -- -ish "The ending -ish makes an adjective."
    """
    from fsldep.core.locations import check_apart, check_new
    from fsldep.core.settings import Count, check_value
    from fsldep.corpus.readers import read_parsed_sentences
    from fsldep.report.explanation import Explanation
    from fsldep.report.words import WordMap, print_word, print_words, print_words_as_json
    from fsldep.space.formats.load import list_inputs, list_space_inputs
    from fsldep.uses.files import read_requests
    from fsldep.uses.requests import Request

    check_value("--neighbours", neighbours, Count)
    if (input is None) == (word is None):
        raise FsldepError("Give either a word and its sentences, or --input FILE.")
    if input and (explain or picture or conllu):
        raise FsldepError("--explain, --picture and --conllu are for one word, not for --input.")
    if input:
        requests = read_requests(input, encoding, sheet)
    else:
        parsed = list(read_parsed_sentences(conllu, encoding)) if conllu else []
        requests = [Request(word, [*(sentences or []), *parsed])]
    check_apart([picture, map], [input, conllu, *list_inputs(source, parser)])
    check_new(picture, Explanation.suffixes, overwrite=overwrite)
    check_new(map, WordMap.suffixes, overwrite=overwrite)
    space = fsldep.load(source, limit=limit, parser=parser, allow_pickle=allow_pickle)
    check_apart([picture, map], list_space_inputs(space))  # whose own parser is known only now
    results = space.infer_many(requests, method, inflections=inflections, model=model)

    if json:
        print_words_as_json(results, neighbours, raw=raw, explain=explain)
    elif input:
        print_words(results, neighbours, raw=raw)
    else:
        print_word(results[0], neighbours, raw=raw, explain=explain)
    if not input:
        results[0].require_vector()
    elif all(result.vector is None for result in results):
        raise FsldepError("No word got a vector. Their statuses say why.")
    if not (method or model):
        _suggest_fit(space, source, limit, parser, allow_pickle)
    if picture:
        results[0].explain().save(picture, overwrite=overwrite)
    if map:
        _save_map(space, results, map, overwrite)


def harvest(
    source: Source,
    corpus: Annotated[
        Path, path_argument("CORPUS", "A file or a folder: text, tables, CoNLL-U or a wiki dump.")
    ],
    out: Annotated[Path, path_option("A new folder for the extended space.", "FOLDER")],
    words: Annotated[
        Path | None, path_option("One word on each line. The default is all unknown words.")
    ] = None,
    min_count: Annotated[int, number_option("How often an unknown word must occur.")] = 5,
    max_sentences: Annotated[int, number_option("How many sentences to keep for a word.")] = 32,
    phrases: Annotated[
        bool, Option("--phrases", help="Also find phrases, such as 'bone marrow'.")
    ] = False,
    min_confidence: Annotated[
        float, Option(metavar="P", help="Leave out words with less than this, from 0 to 1.")
    ] = 0,
    replace: Annotated[
        bool, Option("--replace", help="Give known words among --words their new vectors.")
    ] = False,
    method: Method = None,
    model: Model = None,
    inflections: Inflections = False,
    encoding: Encoding = "utf-8",
    format: Format = "auto",
    column: Column = "text",
    sheet: Sheet = None,
    workers: Workers = None,
    map: Map = None,
    json: Json = False,
    overwrite: Overwrite = False,
    limit: Limit = None,
    parser: Parser = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Add a corpus's new words to a space.

    \b
    examples:
      fsldep harvest runs/best letters/ --min-count 3 --out extended
      fsldep harvest spacy:en_core_web_md notes.txt --words drugs.txt --out extended
    """
    from fsldep.core.locations import check_apart, check_new, check_new_folder
    from fsldep.core.settings import Probability, check_value
    from fsldep.core.vocabulary import UNKNOWN
    from fsldep.inference.result import join_harvest
    from fsldep.report.words import WordMap, print_harvest, summarise_harvest
    from fsldep.space.formats.load import list_inputs, list_space_inputs
    from fsldep.uses.files import choose_word_list_sheet, read_words

    check_apart([out, map], [corpus, words, *list_inputs(source, parser)])
    out = check_new_folder(out)
    check_value("--min-confidence", min_confidence, Probability)
    check_new(map, WordMap.suffixes, overwrite=overwrite)
    listed = read_words(words, encoding, choose_word_list_sheet(sheet, corpus)) if words else None
    space = fsldep.load(source, limit=limit, parser=parser, allow_pickle=allow_pickle)
    check_apart([map], list_space_inputs(space))  # whose own parser is known only now
    found = space.harvest(
        corpus,
        listed,
        min_count=min_count,
        max_sentences=max_sentences,
        method=method,
        model=model,
        encoding=encoding,
        format=format,
        column=column,
        sheet=sheet,
        workers=workers,
        phrases=phrases,
        inflections=inflections,
    )
    if not found:
        raise FsldepError(f"No unknown word occurs {min_count} times. Lower --min-count.")
    results = [each for each in found if each.vector is None or each.confidence >= min_confidence]
    extended = space.extended(results, replace=replace)
    if extended is not space:
        extended.save(out)

    results = join_harvest(results, lambda: extended)
    print_harvest(results, as_json=json)
    placed = [each for each in results if each.vector is not None]
    known = int((space.vocabulary.ids(each.word for each in placed) != UNKNOWN).sum())
    unconfident = len(found) - len(results)
    summary = summarise_harvest(results, known=known, replaced=replace, unconfident=unconfident)
    if extended is space:
        raise FsldepError(f"No word was added, so nothing was written ({summary}).")
    if map:
        _save_map(space, placed, map, overwrite)
    added = len(placed) - known
    noun = "word" if added == 1 else "words"
    print(f"Added {added:,} {noun} ({summary}). The extended space is in {out}", file=sys.stderr)
    if not (method or model):
        _suggest_fit(space, source, limit, parser, allow_pickle)


def _suggest_fit(
    space: "Space", source: str, limit: int | None, parser: str | None, allow_pickle: bool
) -> None:
    """Tell the user of another tool's vectors with no fit how to get one."""
    if space.fits or space.corpus:
        return
    command = ["fsldep", "fit", source, "CORPUS", "--out", "fitted"]
    command += ["--limit", str(limit)] if limit else []
    command += ["--parser", parser] if parser else []
    command += ["--allow-pickle"] if allow_pickle else []
    sys.stdout.flush()  # so that this comes last
    print(
        "These vectors have no fitted method, which would do far better. With a million tokens "
        f"of text, run: {shlex.join(command)}",
        file=sys.stderr,
    )


def _save_map(space: "Space", results: Sequence["Result"], path: Path, overwrite: bool) -> None:
    most_confident = sorted(results, key=lambda result: -result.confidence)[:_MAPPED_WORDS]
    space.map(most_confident).save(path, overwrite=overwrite)


def fit(
    source: Source,
    corpus: Annotated[
        Path, path_argument("CORPUS", "A file or a folder. A million tokens will do.")
    ],
    out: Annotated[Path, path_option("A new folder for the space with its fit.", "FOLDER")],
    method: Annotated[str, name_option("A learned method.")] = "dep_alacarte",
    seed: Annotated[int, number_option("The seed of the first weights and the examples.")] = 0,
    encoding: Encoding = "utf-8",
    format: Format = "auto",
    column: Column = "text",
    sheet: Sheet = None,
    limit: Limit = None,
    parser: Parser = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Fit a method on a corpus. It becomes the default if it gains.

    \b
    examples:
      fsldep fit glove.txt corpus/ --out fitted
      fsldep fit spacy:en_core_web_lg notes.csv --column body --out fitted
    """
    from fsldep.core.locations import check_new_folder

    folder = check_new_folder(out)
    space = fsldep.load(source, limit=limit, parser=parser, allow_pickle=allow_pickle)
    fitted = space.fit(
        corpus, method, seed=seed, encoding=encoding, format=format, column=column, sheet=sheet
    )
    fitted.save(folder)
    print(f"The space with its fit is in {folder}. Next:")
    print(f"  fsldep infer {shlex.quote(str(out))} WORD SENTENCE")


def export(
    source: Source,
    out: Annotated[
        Path,
        path_argument("OUT", ".txt or .vec (word2vec text), .bin (word2vec binary), .kv (gensim)."),
    ],
    format: Annotated[
        Literal["text", "binary", "gensim", "spacy"] | None,
        Option(help="By default the suffix decides."),
    ] = None,
    pipeline: Annotated[
        str | None,
        name_option(
            "The spaCy pipeline to extend. The default is the vectors' own, or a blank one."
        ),
    ] = None,
    overwrite: Overwrite = False,
    limit: Limit = None,
    parser: Parser = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Write a space's vectors for another tool.

    \b
    examples:
      fsldep export runs/best vectors.txt
      fsldep export extended my_pipeline --format spacy
    """
    from fsldep.space.formats.export import check_export
    from fsldep.space.formats.load import list_inputs

    # The output is checked first, as loading may take minutes.
    check_export(out, format, list_inputs(source, parser), overwrite=overwrite, pipeline=pipeline)
    space = fsldep.load(source, limit=limit, parser=parser, allow_pickle=allow_pickle)
    keys = space.export(out, format, overwrite=overwrite, pipeline=pipeline)
    message = f"Wrote {keys:,} vectors to {out}"
    if keys > len(space.words):
        message += ". Some are other keys' vectors too."
    print(message)


def parse(
    folder: Annotated[
        str, Argument(metavar="PARSER", help="fast, or a folder from train-parser or distil.")
    ],
    input: Annotated[
        Path, path_argument("INPUT", "A file or a folder; - is stdin. CoNLL-U keeps its tokens.")
    ],
    out: Annotated[Path | None, path_option("The default is standard output.")] = None,
    overwrite: Overwrite = False,
    keep_tags: Annotated[
        bool, Option("--keep-tags", help="Parse with the tags that the CoNLL-U has.")
    ] = False,
    encoding: Encoding = "utf-8",
    format: Format = "auto",
    column: Column = "text",
    sheet: Sheet = None,
    workers: Workers = None,
    gpus: Annotated[int, number_option("Parse on so many GPUs.")] = 0,
) -> None:
    """Tag and parse a corpus, and write CoNLL-U.

    \b
    examples:
      fsldep parse fast text.txt > text.conllu
      fsldep parse french/parser tokens.conllu --out parsed.conllu
    """
    from fsldep.core.files import atomic
    from fsldep.core.locations import check_apart, check_new
    from fsldep.core.settings import Count, Natural, check_value
    from fsldep.corpus import workers as pools
    from fsldep.corpus.annotate import make_conllu_jobs
    from fsldep.corpus.readers import Reader
    from fsldep.parsing.interface import find_parser
    from fsldep.parsing.neural.parser import TransitionParser

    check_value("--gpus", gpus, Natural)
    check_value("--workers", workers, Count | None)
    parser = find_parser(folder, gpu=gpus > 0)
    if not isinstance(parser, TransitionParser):
        raise FsldepError(
            f"There is no parser in {folder}. Give `fast`, or a folder from `fsldep train-parser`."
        )
    check_apart([out], [input, parser.folder])
    check_new(out, overwrite=overwrite)
    if out and input.is_dir() and out.resolve().is_relative_to(input.resolve()):
        raise FsldepError(f"{out} would become a part of the corpus. Put it outside that folder.")
    with tempfile.TemporaryDirectory() as spool:
        if str(input) == "-":  # it is copied, since recognising its format takes a second reading
            input = Path(spool, "stdin")
            with input.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        jobs = make_conllu_jobs(
            parser, input, Reader(encoding, column=column, sheet=sheet), format, keep_tags
        )
        parts = pools.Workers(workers, range(gpus)).run(jobs)
        if out:
            with atomic(out) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as text:
                text.writelines(parts)
        else:
            sys.stdout.writelines(parts)
