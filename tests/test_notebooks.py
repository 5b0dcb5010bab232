import shlex

import nbformat
import pytest
from conftest import ROOT
from nbclient import NotebookClient

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_on_small_data(path, small, runs, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    (settings,) = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    settings.source += f"""
SPACE, VERBS = {str(runs["depmatrix"])!r}, ["chases", "tows"]
MODELS, OVERRIDES = "skipgram,depmatrix", {shlex.join(small)!r}
LIMIT, VECTORS, WORDS, CONTROLS = None, "spacy:en_core_web_md", ["fire"], 3
"""
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any({"text/html", "text/markdown"} & output.get("data", {}).keys() for output in outputs)
