import re

import pytest

from benchmarks.reliability.__main__ import main


def test_held_out_entries_exclude_whole_training_collections(benchmark_inputs):
    assert [entry.page.file for entry in benchmark_inputs.held_out_entries] == ["3.png"]


@pytest.mark.slow
def test_main_prints_rates_with_sample_sizes(benchmark_inputs, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    paths = [f"--model={benchmark_inputs.model_path}", f"--catalogue={benchmark_inputs.latin_catalogue_path}"]

    main([str(benchmark_inputs.data_directory), *paths, "--sections", "stability"])

    output = capsys.readouterr().out
    assert re.search(r"Half resolution: moved by over 30 years, or undated\W+\d+\.0%\W+1\b", output)
    assert re.search(r"Bitonal: coverage\W+[\d.]+%\W+1\b", output)


def test_main_rejects_stride_below_one(capsys):
    with pytest.raises(SystemExit):
        main(["data", "--model=model", "--every=0"])

    assert "--every must be at least 1, got 0" in capsys.readouterr().err
