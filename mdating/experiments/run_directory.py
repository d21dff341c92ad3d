"""Run directories, which never mix the files of two runs.

A job writes to a hidden staging directory. Its files replace those of the earlier run only after it has succeeded;
that move is called installing the run. A manifest lists the name and checksum of each installed file. The metrics
file is deleted first and installed last, so a run directory that contains it is complete.
"""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from mdating.errors import MdatingError
from mdating.evaluation.run_files import METRICS_FILE_NAME
from mdating.io.atomic_write import write_text
from mdating.io.overwrite_guard import OutputManifest, OverwriteGuard
from mdating.io.paths import compute_file_sha256

_ERROR_FILE_NAME = "error.txt"
_MANIFEST_NAME = ".mdating-run"


def get_staging_directory(manifest: OutputManifest) -> Path:
    """Return the path of the directory that `create_staging_directory` creates.

    Args:
        manifest: The manifest of a run or sweep directory.

    Returns:
        A hidden subdirectory of the manifest's directory.
    """
    return manifest.path.with_suffix(".part")


@contextmanager
def create_staging_directory(manifest: OutputManifest) -> Iterator[Path]:
    """Lock the directory of a manifest, and create an empty staging directory in it.

    The lock is released, even if the process is killed. The staging directory is deleted on exit.

    Args:
        manifest: The manifest of a run or sweep directory.

    Yields:
        The staging directory.

    Raises:
        MdatingError: If another run holds the lock.
    """
    staging_directory = get_staging_directory(manifest)
    lock = FileLock(f"{manifest.path}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise MdatingError(
            f"Another run is writing to {manifest.path.parent}: wait for it, or use another directory."
        ) from None
    try:
        shutil.rmtree(staging_directory, ignore_errors=True)  # A killed run may have left one.
        staging_directory.mkdir()
        yield staging_directory
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
        lock.release()


@contextmanager
def stage_run(run_directory: Path, *, expected_file_names: Sequence[str], guard: OverwriteGuard) -> Iterator[Path]:
    """Provide a staging directory, whose files replace the earlier run if the context exits without an exception.

    Args:
        run_directory: The destination.
        expected_file_names: The files that the job is known to write. These and the earlier run's files are checked
            on entry, and all files again before they are installed.
        guard: Decides which existing files may be replaced.

    Yields:
        The staging directory.

    Raises:
        MdatingError: If a file must not be replaced. If the job has already finished, the message names the
            subdirectory in which its files are kept.
    """
    manifest = OutputManifest(run_directory / _MANIFEST_NAME)
    expected_paths = [run_directory / name for name in expected_file_names]
    guard.check_paths({*expected_paths, *_list_earlier_files(manifest)}, manifest=manifest)
    with create_staging_directory(manifest) as staging_directory:
        yield staging_directory
        # The staging directory is deleted on exit. Renaming it preserves the run if `_install_run` fails or is killed.
        finished_directory = staging_directory.rename(run_directory / f"run-{uuid.uuid4().hex[:8]}")
        try:
            _install_run(finished_directory, manifest, guard)
        except (MdatingError, OSError) as error:
            raise MdatingError(f"{error} The finished run is in {finished_directory}.") from error
        shutil.rmtree(finished_directory)


def write_error_file(run_directory: Path, message: str) -> None:
    """Write the message of a failed job to `error.txt`, unless that would replace a user's file.

    A failure to write the file is ignored, so that it does not hide the job's error.

    Args:
        run_directory: The job's directory. An earlier run in it is kept.
        message: The cause of the failure.
    """
    manifest = OutputManifest(run_directory / _MANIFEST_NAME)
    error_path = run_directory / _ERROR_FILE_NAME
    if (run_directory / METRICS_FILE_NAME).exists():
        message += "\nThe other files in this directory belong to an earlier run."
    with suppress(MdatingError), OverwriteGuard([], force=False).track_write(error_path, manifest=manifest):
        write_text(error_path, f"{message}\n")


def _install_run(source_directory: Path, manifest: OutputManifest, guard: OverwriteGuard) -> None:
    """Move a finished run into the manifest's directory. All old files are deleted first, so a kill cannot mix runs."""
    run_directory = manifest.path.parent
    new_checksums = {}
    for path in source_directory.rglob("*"):
        if path.is_file():
            new_checksums[path.relative_to(source_directory).as_posix()] = compute_file_sha256(path)

    new_paths = [run_directory / name for name in new_checksums]
    replaced_paths = {*new_paths, *_list_earlier_files(manifest)}
    guard.check_paths(replaced_paths, manifest=manifest)

    # Until the move is complete, the manifest lists both runs, so that the next run may replace either.
    manifest.replace_entries([*manifest.read_entries(), *new_checksums.items()])
    # False sorts first: the metrics file is deleted first and moved last.
    for path in sorted(replaced_paths, key=lambda path: path.name != METRICS_FILE_NAME):
        path.unlink(missing_ok=True)
    for name in sorted(new_checksums, key=lambda name: name == METRICS_FILE_NAME):
        destination = run_directory / name
        destination.parent.mkdir(parents=True, exist_ok=True)
        (source_directory / name).rename(destination)
    manifest.replace_entries(new_checksums.items())


def _list_earlier_files(manifest: OutputManifest) -> list[Path]:
    """List the existing files in the manifest. An entry that points outside the run directory is ignored."""
    run_directory = manifest.path.parent
    paths = [run_directory / name for name, _ in manifest.read_entries()]
    return [path for path in paths if path.resolve().is_relative_to(run_directory.resolve()) and path.exists()]
