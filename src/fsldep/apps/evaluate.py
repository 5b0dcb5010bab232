"""Score few-shot methods on a saved space."""

from pathlib import Path

import hydra
from omegaconf import DictConfig

from fsldep.apps.config import make_methods, make_suite, path_setting
from fsldep.apps.run import logged_run, start_job, user_errors
from fsldep.corpus.parser import Parser
from fsldep.evaluation.callback import log_results
from fsldep.evaluation.report import print_results
from fsldep.files import write_json
from fsldep.space import load


def main() -> None:
    with user_errors():
        _hydra_main()


@hydra.main(config_path="pkg://fsldep.conf", config_name="evaluate", version_base="1.3")
def _hydra_main(config: DictConfig) -> None:
    with user_errors():
        evaluate(config, start_job(config))


def evaluate(config: DictConfig, folder: Path) -> None:
    space = load(path_setting(config, "space", "RUN/space"))
    methods = make_methods(config, space.parts, space.model)
    suite, parser = make_suite(config), Parser(str(config.data.parser or space.parser))
    with logged_run(config, folder) as loggers:
        suite.locate(parser, space.language)
        suite.load(space.vocabulary, space.heldout)
        scores = suite.score(space, methods)
        log_results(loggers, space, scores, step=0)
        write_json(folder / "metrics.json", scores)
    print_results(scores, [method.name for method in methods])
    print(f"metrics.json is in {folder}")
