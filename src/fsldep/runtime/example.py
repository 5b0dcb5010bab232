"""End a run with one inference, and the command that makes another."""

import shlex
from pathlib import Path

from fsldep.fewshot.registry import choose_default_method, find_method
from fsldep.inference.infer import infer_all
from fsldep.space import VectorSpace
from fsldep.uses.finding import MADE_UP_NOUN
from fsldep.uses.requests import Request


def print_example(space: VectorSpace, sentence: str, folder: Path) -> None:
    method = find_method(choose_default_method(space), space)
    (result,) = infer_all(space, [Request(MADE_UP_NOUN, sentence)], method)
    print(f"\nA new word: {sentence}")
    if result.vector is None:
        print(f"  {result.message}")
    else:
        print(f"  is most like: {', '.join(word for word, _ in result.neighbours(8))}")
        print(f"  by {result.description}")
    command = ["fsldep", "infer", str(folder), "wug", "The wug pecked at seeds and flew off."]
    print(f"Next, try a word of your own:\n  {shlex.join(command)}")
