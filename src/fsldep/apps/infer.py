"""`fsldep infer`"""

import sys
from argparse import Namespace

from fsldep.api import load, read_conllu
from fsldep.core.files import check_apart, check_new
from fsldep.core.settings import Count, check_value
from fsldep.errors import FsldepError
from fsldep.report.results import draw, print_json, print_one, print_table
from fsldep.space.formats.load import list_inputs, list_space_inputs
from fsldep.uses.files import read_requests
from fsldep.uses.requests import Request


def main(arguments: Namespace) -> None:
    count = check_value("--neighbours", arguments.neighbours, Count)
    if bool(arguments.input) == (arguments.word is not None):
        raise FsldepError("Give either a word and its sentences, or --input FILE.")
    if arguments.input:
        if arguments.explain or arguments.picture or arguments.conllu:
            raise FsldepError(
                "--explain, --picture and --conllu are for one word, not for --input."
            )
        requests = read_requests(arguments.input)
    else:
        parsed = read_conllu(arguments.conllu) if arguments.conllu else []
        requests = [Request(arguments.word, [*arguments.sentences, *parsed])]
    outputs = [arguments.picture, arguments.map]
    inputs = [arguments.input, arguments.conllu, *list_inputs(arguments.space, arguments.parser)]
    check_apart(outputs, inputs)
    check_new(arguments.picture, (".html", ".svg"), overwrite=arguments.overwrite)
    check_new(arguments.map, (".svg", ".png", ".html"), overwrite=arguments.overwrite)
    space = load(arguments.space, **arguments.loading)
    check_apart(outputs, list_space_inputs(space))  # whose own parser is known only now
    results = space.infer_many(requests, arguments.method, inflections=arguments.inflections)

    if arguments.json:
        print_json(results, count, raw=arguments.raw, explain=arguments.explain)
    elif arguments.input:
        print_table(results, count, raw=arguments.raw)
    else:
        print_one(results[0], count, raw=arguments.raw, explain=arguments.explain)
    if not arguments.input:
        results[0].require_vector()
        if arguments.picture:
            results[0].explain().save(arguments.picture, overwrite=arguments.overwrite)
    elif all(result.vector is None for result in results):
        sys.exit("error: No word got a vector. Their statuses say why.")
    if arguments.map:
        draw(space, results, arguments.map, overwrite=arguments.overwrite)
