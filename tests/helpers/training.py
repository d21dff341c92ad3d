"""In-process runs of `python -m mdating.train`."""

import json


def run_training(output_directory, *overrides):
    """Run one training job with Hydra `overrides` into `output_directory`, and return its parsed metrics.json."""
    from mdating.train import main

    main([*overrides, f"hydra.run.dir={output_directory}"])
    return json.loads((output_directory / "metrics.json").read_text())


def run_train_command(command_line):
    """Run a command line into `run/` or `sweep/`. Return None on success, and else its message or exit status."""
    from mdating.train import main

    try:
        main(["hydra.run.dir=run", "hydra.sweep.dir=sweep", *command_line.split()])
    except SystemExit as system_exit:
        return system_exit.code
    return None


def compose_config(*overrides):
    """Return the resolved Hydra config for `overrides`, as nested plain values."""
    from hydra import compose, initialize_config_dir
    from omegaconf import OmegaConf

    from mdating.experiments.config_search import CONFIG_DIRECTORY

    with initialize_config_dir(str(CONFIG_DIRECTORY), version_base="1.3"):
        return OmegaConf.to_container(compose("config", list(overrides)), resolve=True)
