from functools import partial

import torch

from benchmarks.gpu.__main__ import list_tasks
from benchmarks.gpu.measurements import compare_stage
from benchmarks.gpu.runner import RowResult, RowTask, run_task, run_tasks

CPU = torch.device("cpu")


def test_run_task_converts_exception_to_failed_result(dated_page_paths):
    task = RowTask("missing stage", partial(compare_stage, "absent", dated_page_paths))

    assert run_task(task, CPU) == RowResult(summary="KeyError: 'absent'", has_failed=True)


def test_run_tasks_fails_each_row_after_deadline(dated_page_paths):
    tasks = list(list_tasks(dated_page_paths, stage_page_count=1, page_fraction=0.1))[:2]

    results = dict(run_tasks(tasks, CPU, deadline=0))

    expected_result = RowResult(summary="timed out after 0 seconds", has_failed=True)
    assert results == {"Otsu": expected_result, "Sauvola": expected_result}
