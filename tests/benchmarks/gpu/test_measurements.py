from functools import partial

import pytest
import torch

from benchmarks.gpu import measurements
from benchmarks.gpu.device_stages import DEVICE_STAGES, DeviceStage
from benchmarks.gpu.measurements import compare_stage, measure_full_experiment
from benchmarks.timing import Timing

CPU = torch.device("cpu")


def register_constant_stage(monkeypatch, *, cpu_value, device_value):
    values = iter([cpu_value, device_value])
    stage = DeviceStage(lambda _sample, _device: partial(torch.tensor, next(values)), tolerance=0.05)
    monkeypatch.setitem(DEVICE_STAGES, "constant", stage)


@pytest.mark.parametrize("stage_name", [name for name in DEVICE_STAGES if name != "ResNet-18"])
def test_compare_stage_gpu_code_paths_agree_with_cpu(stage_name, dated_page_paths, monkeypatch):
    monkeypatch.setattr(measurements, "time_function", lambda function, **_options: Timing(1, function()))

    result = compare_stage(stage_name, dated_page_paths[:1], CPU)

    assert not result.has_failed, result.summary


def test_compare_stage_fails_above_tolerance(dated_page_paths, monkeypatch):
    register_constant_stage(monkeypatch, cpu_value=1.0, device_value=1.1)

    result = compare_stage("constant", dated_page_paths, CPU)

    assert result.has_failed
    assert result.summary == "relative difference 0.1, tolerance 0.05"


def test_compare_stage_fails_on_nan(dated_page_paths, monkeypatch):
    register_constant_stage(monkeypatch, cpu_value=1.0, device_value=torch.nan)

    assert compare_stage("constant", dated_page_paths, CPU).has_failed


@pytest.mark.parametrize(
    ("page_count", "expected_summary"),
    [(250, "12.0 minutes, extrapolated from 250 of 2,000 pages"), (2000, "1.5 minutes")],
)
def test_measure_full_experiment_reports_extrapolation(dated_page_paths, monkeypatch, page_count, expected_summary):
    monkeypatch.setattr(measurements, "_time_experiment", lambda *_arguments: Timing(90, []))

    result = measure_full_experiment("kertas_fusion", dated_page_paths[:1] * page_count, CPU)

    assert result.summary == expected_summary
    assert not result.has_failed
