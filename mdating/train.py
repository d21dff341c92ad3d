"""`python -m mdating.train`: run or sweep an experiment."""

import sys
from collections.abc import Sequence

from mdating.experiments.hydra_app import run_hydra_app
from mdating.experiments.overrides import build_hydra_arguments
from mdating.io.redaction import redact_urls
from mdating.report.console import exit_on_user_error


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a training command line.

    Args:
        arguments: Hydra's overrides and flags, and `--force`. The default is `sys.argv[1:]`.

    Raises:
        SystemExit: With a one-line message for an error that the user can correct, or with the status 1 if a job of
            a sweep failed.
    """
    if arguments is None:
        arguments = sys.argv[1:]
    redacted_arguments = [redact_urls(argument) for argument in arguments]
    with exit_on_user_error():
        run_hydra_app(build_hydra_arguments(redacted_arguments))


if __name__ == "__main__":
    main()
