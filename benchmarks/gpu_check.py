"""`fsldep doctor --benchmark`, from a checkout that is not installed.

It needs none of spaCy, Hydra and Typer. docs/scaling.md lists what it does need.
"""

import argparse
import logging
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="gpu_check.json", help="the report")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier report")
    parser.add_argument("--store", type=Path, help="a prepared corpus, in place of a made-up one")
    parser.add_argument("--interpret", action="store_true", help="rehearse on the CPU")
    arguments = parser.parse_args()

    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))
    from fsldep import FsldepError
    from fsldep.diagnostics.gpu_check import run_gpu_check

    logging.basicConfig(format="%(message)s")
    logging.getLogger("fsldep").setLevel(logging.INFO)
    try:
        run_gpu_check(**vars(arguments))
    except (FsldepError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
