"""`mdating serve`: run the workbench."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from mdating.errors import MdatingError
from mdating.io.paths import resolve_weights_file
from mdating.report.console import make_console, make_plain_text
from mdating.workbench.application import Application
from mdating.workbench.database import Database, create_database_file
from mdating.workbench.server import create_listener, open_browser, run_server

_LOCK_FILE_NAME = "serving.lock"


def run_command(
    *,
    inputs: list[str],
    model_path: Path | None,
    workbench_directory: Path | None,
    port: int,
    launch_browser: bool,
    device: str,
) -> bool:
    """Serve the workbench until Ctrl-C. The model is loaded in the background, after the server has started.

    Args:
        inputs: Paths of images, PDFs or directories, or IIIF manifests, to add to the workbench.
        model_path: A model file or run directory, or None for the model used last, or else the shipped model.
        workbench_directory: The directory of the database, or None for one in the user's data directory.
        port: The TCP port, or 0 for any free port.
        launch_browser: Whether to open the workbench in the default browser.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.

    Returns:
        True. Every failure raises an error.

    Raises:
        MdatingError: If the model file is missing, the port is unavailable, or another server uses the directory.
    """
    if model_path:
        model_file = resolve_weights_file(model_path)
        if not model_file.is_file():
            raise MdatingError(f"There is no model file {model_file}.")
    if workbench_directory is None:
        workbench_directory = platformdirs.user_data_path("mdating") / "workbench"

    # The lock is acquired before `Database`, whose migration would break a server of an earlier version.
    with create_listener(port) as listener, _lock_workbench(workbench_directory.absolute()):
        database = Database(workbench_directory)
        application = Application(database)

        def announce_url(url: str) -> None:
            lines = [
                f"The workbench is at {url}",
                f"Your work is saved in {database.path}",
                "Press Ctrl+C to stop the server.",
            ]
            make_console().print(*map(make_plain_text, lines), sep="\n")
            if launch_browser:
                open_browser(url, database.directory)

        def start_service() -> None:
            service = application.start_service(inputs, model_path=model_path, device=device)
            service.warm_up_model()

        with closing(application):
            run_server(application, listener, on_listening=announce_url, background_task=start_service)
    return True


@contextmanager
def _lock_workbench(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock on a workbench directory, or raise an `MdatingError` if another server has it.

    A second server would date the pages that the first has queued, without the model, the stop request or the URL
    credentials that are in the memory of the first.
    """
    create_database_file(directory)  # Validates the directory before the lock file makes it non-empty.
    try:
        lock = FileLock(directory / _LOCK_FILE_NAME).acquire(blocking=False)
    except Timeout as error:
        raise MdatingError(
            f"The workbench in {directory} is already open in another server. Open the URL that it printed, "
            "or pass another directory with --workbench."
        ) from error
    with lock:
        yield
