"""Install spaCy's small English model into the Python environment that runs this script.

It comes from conda-forge if a conda tool is on the PATH, and else by spaCy's own download.
"""

import importlib.util
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

MODEL, VERSION = "en_core_web_sm", "3.8.0"


def from_conda_forge(tool: str) -> bool:
    """Unpack the package alone into a scratch prefix, and copy its Python files from there."""
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch) / "model"
        command = [tool, "create", "--yes", "--quiet", "--no-deps", "--prefix", str(prefix)]
        command += ["--override-channels", "--channel", "conda-forge"]
        if subprocess.run([*command, f"spacy-model-{MODEL}={VERSION}"]).returncode:
            return False
        # With no Python in the prefix, the tools differ on where the package goes.
        for record in prefix.rglob(f"{MODEL}-*.dist-info"):
            for folder in (record.with_name(MODEL), record):
                destination = Path(sysconfig.get_path("purelib")) / folder.name
                shutil.copytree(folder, destination, dirs_exist_ok=True)
            return True
    return False


def from_spacy() -> bool:
    command = [sys.executable, "-m", "spacy", "download", f"{MODEL}-{VERSION}", "--direct"]
    return subprocess.run(command).returncode == 0


def main() -> None:
    if importlib.util.find_spec(MODEL):
        return
    tool = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if not ((tool and from_conda_forge(tool)) or from_spacy()):
        sys.exit(f"Could not install {MODEL}. Check the network, then run this script again.")


if __name__ == "__main__":
    main()
