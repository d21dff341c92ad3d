from dataclasses import replace

import numpy as np
import pytest
import torch

import mdating
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.inference.results import ReferencePage
from mdating.inference.writer_embedding import WriterEmbedding
from tests.helpers.paths import STORED_MODELS_DIRECTORY


# With one page a manuscript only the prior applies, and the generated pages have the prior's 10% of the variance.
@pytest.mark.parametrize("pages_per_manuscript", [1, 4])
def test_from_pipeline_scales_squared_distance_within_manuscript_to_one(pages_per_manuscript):
    manuscript_count = 300
    generator = np.random.default_rng(0)
    manuscript_means = 0.9**0.5 * generator.normal(size=(manuscript_count, 1, 24))
    page_residuals = 0.1**0.5 * generator.normal(size=(manuscript_count, 4, 24))
    coordinates = np.geomspace(30, 1, 24) * (manuscript_means + page_residuals)
    manuscript_indices = np.arange(manuscript_count).repeat(pages_per_manuscript)
    calibrated_pipeline = replace(
        mdating.load(STORED_MODELS_DIRECTORY / "format1-svm.safetensors").calibrated_pipeline,
        neighbour_index={"pages": torch.from_numpy(coordinates[:, :pages_per_manuscript].reshape(-1, 24))},
        references=[ReferencePage(str(index), "", 1, 1, 1) for index in manuscript_indices],
    )

    embeddings = coordinates @ WriterEmbedding.from_pipeline(calibrated_pipeline).whitening_matrix

    assert np.square(embeddings[:, 0] - embeddings[:, 1]).sum(1).mean() == pytest.approx(1, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("model_name", ["format1-svm", "format1-ordinal", "format2-script"])
def test_embed_pages_separates_writers_for_stored_models(model_name):
    text_crop = (140, 200, 660, 600)
    pages = [generate_page(0.05, 70, 0).crop(text_crop), generate_page(0.95, 71, 0).crop(text_crop)]
    early_page, late_page = mdating.load(STORED_MODELS_DIRECTORY / f"{model_name}.safetensors").predict(pages)
    volume = mdating.pool([early_page, early_page, late_page, late_page])
    assert [unit.page_indices for unit in volume.units] == [(0, 1), (2, 3)]
