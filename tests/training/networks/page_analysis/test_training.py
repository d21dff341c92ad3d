import numpy as np
import pytest
import torch

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.ink.page_analysis.network import (
    FINE_NETWORK_KEY,
    PAGE_ANALYSIS_WEIGHTS_PATH,
    PageAnalysisNetwork,
    read_network,
)
from mdating.io.safetensors_reader import read_safetensors
from mdating.layers.initialization import initialize_parameters
from mdating.training.networks.page_analysis.dataset import load_page_analysis_dataset
from mdating.training.networks.page_analysis.losses import compute_losses
from mdating.training.networks.page_analysis.sample_generator import TrainingSampleGenerator
from mdating.training.networks.page_analysis.training import (
    WEIGHTS_FILE_NAME,
    PageAnalysisTrainingConfig,
    train_page_analysis,
)
from tests.helpers.text_images import get_multiscript_font_path

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pages")
    generate_page(0.5, 0, 0).save(directory / "page.png")
    (directory / "pages.csv").write_text("file,script,printed,patchy,footer,part\npage.png,Latin,,,,train\n")
    return PageAnalysisTrainingConfig(
        page_list=directory / "pages.csv",
        fonts=get_multiscript_font_path(),
        generated_pages=0,
        typeset_pages=3,
        coarse_steps=1,
        fine_steps=1,
        script_steps=3,
        batch=2,
        checkpoint_every=2,
    )


def train_networks(config, output_directory, **options):
    device = torch.device("cpu")
    return train_page_analysis(config.page_list.parent, output_directory, config, device=device, seed=0, **options)


def test_train_page_analysis_lowers_loss(config, tmp_path):
    dataset = load_page_analysis_dataset(
        config.page_list.parent,
        page_list=config.page_list,
        font_paths=config.fonts,
        generated_page_count=config.generated_pages,
        typeset_page_count=config.typeset_pages,
    )
    generator = TrainingSampleGenerator(dataset.pages, [1] * len(dataset.pages), seed=100)
    samples = generator.generate_batch(16, fine_pass_fraction=1)
    grey = torch.from_numpy(np.stack([sample.grey for sample in samples]))[:, None]
    untrained_network = initialize_parameters(PageAnalysisNetwork(), seed=0)

    train_networks(
        config.clone(coarse_steps=12, fine_steps=1, script_steps=1, batch=16, checkpoint_every=100), tmp_path
    )

    # The network stays in training mode, because 13 steps are too few for its running statistics.
    trained_network = read_network(tmp_path / WEIGHTS_FILE_NAME, FINE_NETWORK_KEY)
    with torch.no_grad():
        untrained_loss = sum(compute_losses(untrained_network(grey), samples))
        trained_loss = sum(compute_losses(trained_network(grey), samples))
    assert trained_loss < 0.95 * untrained_loss


def test_train_page_analysis_resumes_last_stage_to_identical_weights(config, tmp_path):
    def interrupt_before_last_step(completed_step_count, total_step_count):
        if completed_step_count == total_step_count - 1:
            raise KeyboardInterrupt

    train_networks(config, tmp_path / "uninterrupted")
    output_directory = tmp_path / "resumed"
    with pytest.raises(KeyboardInterrupt):
        train_networks(config, output_directory, on_progress=interrupt_before_last_step)

    result = train_networks(config, output_directory)

    assert result.resumed_at == 4
    (weights_path,) = output_directory.iterdir()
    assert weights_path.read_bytes() == (tmp_path / "uninterrupted" / WEIGHTS_FILE_NAME).read_bytes()


def test_train_page_analysis_with_script_only_changes_no_other_network(config, tmp_path):
    train_networks(config.clone(script_only=True, script_steps=1), tmp_path)

    shipped_tensors = read_safetensors(PAGE_ANALYSIS_WEIGHTS_PATH).tensors
    tensors = read_safetensors(tmp_path / WEIGHTS_FILE_NAME).tensors
    changed_names = [name for name, tensor in shipped_tensors.items() if not torch.equal(tensor, tensors[name])]
    assert {name.partition(".")[0] for name in changed_names} == {"script"}
