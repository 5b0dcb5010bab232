"""`fsldep compare`"""

from argparse import Namespace

from fsldep.api import load
from fsldep.apps.studies import options_of, show, words_of


def main(arguments: Namespace) -> None:
    words, options = words_of(arguments), options_of(arguments)
    space = load(arguments.space, **arguments.loading)
    results = space.compare(
        arguments.table, words, formula=arguments.formula, controls=arguments.controls, **options
    )
    show(results, arguments)
