"""Time what a run does after each epoch: all benchmarks with all additive methods.

    python benchmarks/scoring.py space=RUN [OVERRIDE ...]

The first round also prepares what later ones reuse.
"""

import sys
import time

from hydra import compose, initialize_config_module

import fsldep
from fsldep.apps.jobs import user_errors
from fsldep.parsing.interface import find_parser
from fsldep.runtime.devices import first_device
from fsldep.runtime.loggers import quieten_lightning
from fsldep.runtime.scoring import make_methods, make_suite

ROUNDS = 4


def main() -> None:
    quieten_lightning()
    with initialize_config_module("fsldep.conf", version_base="1.3"):
        config = compose("evaluate", sys.argv[1:])
    space, suite = fsldep.load(config.space), make_suite(config)
    methods = make_methods(config, space.parts, space.model, space.language)
    methods = [method.to(first_device(config.trainer)) for method in methods]
    suite.locate(find_parser(space.parser), space.language)
    suite.load(space.vocabulary, space.heldout)
    for _ in range(ROUNDS):
        start = time.perf_counter()
        scores = suite.score(space, methods)
        means = ", ".join(f"{each.name} {scores[f'{each.name}/mean']:.5f}" for each in methods)
        print(f"{time.perf_counter() - start:.1f} s: {means}")


if __name__ == "__main__":
    with user_errors():
        main()
