"""`fsldep doctor --benchmark`, from a checkout that is not installed.

    python benchmarks/gpu_check.py [--out gpu_check.json] [--store PREPARED_CORPUS] [--interpret]

It needs neither spaCy nor Hydra. docs/scaling.md lists what it does need.
"""

import importlib
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "src"))

if __name__ == "__main__":
    sys.argv[1:1] = ["doctor", "--benchmark"]
    importlib.import_module("fsldep.apps.cli").main()
