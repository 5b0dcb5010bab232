"""Describe this machine, or check its GPU."""

import sys
from argparse import Namespace
from pathlib import Path

from fsldep.core.files import check_apart, check_new
from fsldep.errors import FsldepError


def main(arguments: Namespace) -> None:
    if arguments.benchmark:
        _benchmark(arguments)
    elif arguments.out or arguments.store or arguments.interpret or arguments.overwrite:
        raise FsldepError("--out, --overwrite, --store and --interpret go with --benchmark.")
    else:
        _describe()


def _describe() -> None:
    from fsldep.diagnostics.machine import examine

    findings = list(examine())
    for finding in findings:
        print(f"{finding.topic:<12} {finding.fact}")
    problems = [finding for finding in findings if finding.advice]
    print("\nTo do:" if problems else "\nNo problems found.")
    for finding in problems:
        print(f"- {finding.topic}: {finding.advice}")
    if problems:
        sys.exit(1)


def _benchmark(arguments: Namespace) -> None:
    from fsldep.diagnostics.gpu_check import check_gpu

    out = arguments.out or Path("gpu_check.json")
    check_apart([out], [arguments.store])
    check_new(out, overwrite=arguments.overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    if not check_gpu(out, arguments.store, interpret=arguments.interpret):
        raise FsldepError(f"A check failed. {out} says which.")
    print(f"All checks passed. The figures are in {out}")
