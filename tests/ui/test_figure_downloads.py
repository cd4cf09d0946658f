"""The image downloads on the Compare page's Mistakes tab."""

import io

import pytest
from PIL import Image

from mnist_demo import load_dataset, load_model
from mnist_demo.ui.compare.figure_downloads import render_figure


@pytest.mark.slow
def test_mistakes_tab_offers_both_figures_as_png(open_app):
    app = open_app("compare", compare_tab="Mistakes", compared_model_names=["softmax"])
    assert [button.label for button in app.get("download_button")] == ["Matrix", "Mistakes"]
    for figure_name in ("confusion-matrix", "mistakes"):
        content = render_figure(figure_name, load_model("softmax"), load_dataset("mnist"))
        image = Image.open(io.BytesIO(content))
        assert image.format == "PNG"
        assert min(image.size) > 760
