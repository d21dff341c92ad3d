from dataclasses import replace

import pytest

from benchmarks.reliability.base_calibration import measure_base_calibration
from mdating.corpus.synthetic.handwriting import generate_page
from tests.helpers.paths import STORED_MODELS_DIRECTORY


@pytest.mark.slow
def test_measure_base_calibration_scores_own_and_other_collections(benchmark_inputs, tmp_path):
    (tmp_path / "latin-wide").symlink_to(benchmark_inputs.data_directory / "latin-wide")
    corpus_directory = tmp_path / "latin-early-modern"
    corpus_directory.mkdir()
    lines = ["file,date,manuscript"]
    for year in range(1480, 1580, 20):
        generate_page((year - 1201) / 400, year, 0, size=(400, 400)).save(corpus_directory / f"{year}.png")
        lines.append(f"{year}.png,{year},new {year}")
    (corpus_directory / "catalogue.csv").write_text("\n".join(lines))
    base_path = STORED_MODELS_DIRECTORY / "format2-script.safetensors"

    rates = list(measure_base_calibration(replace(benchmark_inputs, data_directory=tmp_path, model_path=base_path)))

    assert [rate.sample_size for rate in rates] == [5, 3, 3]
    assert all(0 <= rate.event_count <= rate.sample_size for rate in rates)
