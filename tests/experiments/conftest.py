import json
import logging

import pytest

from mdating.errors import MdatingError
from mdating.report.formatting import METRIC_HEADERS


@pytest.fixture
def job_callbacks(tmp_path, monkeypatch):
    """Replace training by a stub, in a temporary working directory, and return a list of callbacks for it.

    The stub writes its seed to `model.safetensors` and to `NAME.txt`, and has a validation error of minus the seed.
    It then calls and removes the callbacks, and fails if `data.root` is set.
    """
    callbacks = []

    def run_stub_job(config, output_directory, **_):
        metrics = dict.fromkeys(METRIC_HEADERS, 1) | {"data": "none", "validation": {"score": -config.seed}}
        (output_directory / "metrics.json").write_text(json.dumps(metrics))
        for name in ("model.safetensors", f"{config.name}.txt"):
            (output_directory / name).write_text(str(config.seed))
        logging.getLogger("mdating.test").info("seed %d", config.seed)
        while callbacks:
            callbacks.pop()()
        if config.data.root:
            raise MdatingError("There is no corpus.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mdating.experiments.job._dispatch_job", run_stub_job)
    return callbacks
