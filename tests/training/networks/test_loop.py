import math

import pytest
import torch
from torch import nn

from mdating.errors import MdatingError
from mdating.training.networks.checkpoint import CheckpointFile
from mdating.training.networks.loop import TrainingTask, run_training_loop
from mdating.training.networks.optimizers import OptimizerConfig

OPTIMIZER_CONFIG = OptimizerConfig(learning_rate=0.1, weight_decay=0)


class RecordingTask(TrainingTask):
    config_section = "example"

    def __init__(self, *, loss_scale=1.0):
        self.network = nn.Conv2d(1, 2, 1)
        self.loss_scale = loss_scale
        self.trained_steps = []
        self.validated_step_counts = []

    def compute_loss(self, step):
        self.trained_steps.append(step)
        return self.loss_scale * self.network(torch.ones(1, 1, 1, 1)).square().sum()

    def validate_network(self, completed_step_count):
        self.validated_step_counts.append(completed_step_count)


def run_five_steps(task, optimizer_config=OPTIMIZER_CONFIG, **options):
    return run_training_loop(task, optimizer_config, step_count=5, checkpoint_interval=2, **options)


def test_run_training_loop_validates_after_each_interval_including_partial_one():
    task = RecordingTask()

    run_five_steps(task)

    assert task.validated_step_counts == [2, 4, 5]


def test_run_training_loop_reports_every_step_count_from_zero():
    reports = []

    run_five_steps(RecordingTask(), on_progress=lambda *counts: reports.append(counts))

    assert reports == [(completed_step_count, 5) for completed_step_count in range(6)]


def test_run_training_loop_restores_finished_run_without_training(tmp_path):
    checkpoint = CheckpointFile(tmp_path, network_name="example", run_key="abc")
    first_task = RecordingTask()
    run_five_steps(first_task, checkpoint=checkpoint)
    second_task = RecordingTask()

    resumed_step_count = run_five_steps(second_task, checkpoint=checkpoint)

    assert resumed_step_count == 5
    assert second_task.trained_steps == []
    assert torch.equal(second_task.network.weight, first_task.network.weight)


@pytest.mark.parametrize("max_gradient_norm", [None, 1.0])
def test_run_training_loop_reports_divergence(max_gradient_norm):
    config = OptimizerConfig(learning_rate=0.1, weight_decay=0, max_gradient_norm=max_gradient_norm)

    with pytest.raises(MdatingError, match=r"diverged .* example\.learning_rate below 0\.1"):
        run_five_steps(RecordingTask(loss_scale=math.nan), config)


@pytest.mark.parametrize("max_gradient_norm", [None, 1.0])
def test_run_training_loop_saves_no_checkpoint_after_divergence(tmp_path, max_gradient_norm):
    checkpoint = CheckpointFile(tmp_path, network_name="example", run_key="abc")
    config = OptimizerConfig(learning_rate=0.1, weight_decay=0, max_gradient_norm=max_gradient_norm)

    with pytest.raises(MdatingError, match="diverged"):
        run_five_steps(RecordingTask(loss_scale=math.nan), config, checkpoint=checkpoint)

    assert not checkpoint.path.exists()
