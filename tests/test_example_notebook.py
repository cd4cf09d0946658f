"""The example notebook runs from top to bottom in a real kernel."""

import nbformat
import pytest
from nbclient import NotebookClient

from mnist_demo import load_model
from tests.helpers.server import ROOT

pytestmark = pytest.mark.slow


def test_example_notebook_imports_a_model_and_displays_its_results():
    notebook = nbformat.read(ROOT / "examples" / "your_own_network.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": ROOT}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    displays = [output.data["text/html"] for output in outputs if "data" in output]
    model, comparison, evaluation, matrix, mistakes, prediction = displays
    assert "from 0 to 1" in model
    assert all(text in comparison for text in ("mine", "my-softmax", "fast-cnn", "low_95"))
    assert "recall" in evaluation
    assert "True class" in matrix
    assert mistakes.count("data:image/png") == 30
    assert ">3</b>" in prediction
    assert any("Detecting its input" in output.get("text", "") for output in outputs)
    assert load_model("mine").model_card.test_accuracy > 0.9
