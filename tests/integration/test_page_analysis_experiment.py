import pytest
import torch

from mdating.ink.page_analysis.network import SCRIPT_CLASSIFIER_KEY, read_network
from tests.helpers.text_images import render_stroke_lines
from tests.helpers.training import run_training


@pytest.mark.slow
def test_page_analysis_experiment_writes_loadable_weights(tmp_path):
    data_directory = tmp_path / "data"
    data_directory.mkdir()
    render_stroke_lines().save(data_directory / "page.png")
    page_list = data_directory / "pages.csv"
    page_list.write_text("file,script,printed,patchy,footer,part\npage.png,Latin,,,,train\n")

    metrics = run_training(
        tmp_path / "run",
        "+experiment=page_analysis",
        f"data.root={data_directory}",
        f"page_analysis.page_list={page_list}",
        "page_analysis.generated_pages=0",
        "page_analysis.typeset_pages=0",
        "page_analysis.coarse_steps=1",
        "page_analysis.fine_steps=1",
        "page_analysis.script_steps=1",
        "page_analysis.batch=2",
    )

    network = read_network(tmp_path / "run" / "page_analysis.safetensors", SCRIPT_CLASSIFIER_KEY)
    assert torch.isfinite(network.head.weight).all()
    assert metrics["page_counts"] == {"Latin": 1}
