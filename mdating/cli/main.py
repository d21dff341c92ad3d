"""The entry point of the `mdating` command. Heavy libraries are imported only after the arguments are parsed."""

import gc
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from mdating.allocator import keep_freed_memory
from mdating.cli.parser import TRAINING_HINT, build_parser
from mdating.io.redaction import redact_urls
from mdating.runtime.cpus import limit_torch_threads


def main(arguments: Sequence[str] | None = None) -> None:
    """Parse the arguments, and run one command.

    Args:
        arguments: The arguments after the program name. If None, they come from `sys.argv`, and the allocator,
            the garbage collector and the thread count of the process are tuned for the command.

    Raises:
        SystemExit: Always. The exit status is 0 on success, 1 after an error or an unreadable page, 2 for invalid
            arguments, and 130 after Ctrl-C.
    """
    owns_process = arguments is None
    if arguments is None:
        arguments = sys.argv[1:]
    if arguments and arguments[0] == "train":
        raise SystemExit(f"mdating: {TRAINING_HINT}")

    # argparse quotes the arguments that it rejects, so a first pass validates them without the credentials in URLs.
    build_parser().parse_args([redact_urls(argument) for argument in arguments])
    options = vars(build_parser().parse_args(arguments))
    module_name = f"mdating.cli.{options.pop('command')}"

    from mdating.report.console import exit_on_user_error

    with exit_on_user_error():
        import_module = _import_with_process_tuning if owns_process else importlib.import_module
        command_module = import_module(module_name)
        succeeded = command_module.run_command(**options)
        raise SystemExit(0 if succeeded else 1)


def _import_with_process_tuning(module_name: str) -> ModuleType:
    """Tune the allocator and the threads, and import a module whose objects the garbage collector never scans.

    Those scans would take about 14% of the run time of a single-page prediction.
    """
    keep_freed_memory()
    gc.disable()
    module = importlib.import_module(module_name)
    gc.freeze()
    gc.enable()
    if "torch" in sys.modules:  # The other commands start faster without it.
        limit_torch_threads()
    return module
