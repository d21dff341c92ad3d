import nbformat
import pytest
from nbclient import NotebookClient

from tests.helpers.paths import REPOSITORY_ROOT


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("path", sorted((REPOSITORY_ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs_and_draws_figures(path, tmp_path):
    client = NotebookClient(nbformat.read(path, 4), timeout=300, resources={"metadata": {"path": tmp_path}})
    notebook = client.execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
