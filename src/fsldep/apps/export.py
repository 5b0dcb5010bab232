"""`fsldep export`"""

from argparse import Namespace

from fsldep.api import load
from fsldep.space.formats.export import check_export
from fsldep.space.formats.load import list_inputs


def main(arguments: Namespace) -> None:
    options = {"overwrite": arguments.overwrite, "pipeline": arguments.pipeline}
    inputs = list_inputs(arguments.space, arguments.parser)
    check_export(arguments.out, arguments.format, inputs, **options)  # as loading may take minutes
    space = load(arguments.space, **arguments.loading)
    keys, words = space.export(arguments.out, arguments.format, **options), len(space.words)
    shared = ". Some are other keys' vectors too." * (keys > words)
    print(f"Wrote {keys:,} vectors to {arguments.out}{shared}")
