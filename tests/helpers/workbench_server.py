"""A `mdating serve` subprocess that runs from a built wheel, outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

from hatchling.builders.wheel import WheelBuilder

from tests.helpers.paths import REPOSITORY_ROOT

_EXIT_TIMEOUT_SECONDS = 60


class ServerProcess:
    """`mdating serve` with its home directory under `directory`, and a browser that only records its arguments.

    After `start`, `url` is the printed URL with its token, `origin` and `port` are parts of it, and `database_path` is
    the printed path of the database.
    """

    def __init__(self, directory, model_path):
        self.directory = directory
        self.stderr_path = directory / "stderr.txt"
        self.browser_arguments_path = directory / "browser_arguments.txt"
        self._model_path = model_path
        (wheel_path,) = WheelBuilder(str(REPOSITORY_ROOT)).build(directory=str(directory), versions=["standard"])
        with zipfile.ZipFile(wheel_path) as wheel:
            wheel.extractall(directory / "site-packages")
        browser_path = directory / "browser"
        browser_path.write_text(f'#!/bin/sh\necho "$@" > {self.browser_arguments_path.name}\n')
        browser_path.chmod(0o700)

    def start(self, *inputs):
        """Start the process on `inputs` with a permissive umask, and wait until it has printed its URL."""
        environment = os.environ | {
            "PYTHONPATH": str(self.directory / "site-packages"),
            "BROWSER": str(self.directory / "browser"),
            "HOME": str(self.directory / "home"),
            "XDG_DATA_HOME": str(self.directory / "home" / "data"),
        }
        environment.pop("PYTEST_CURRENT_TEST", None)  # It would put NiceGUI into its test mode.
        command = [sys.executable, "-m", "mdating", "serve", "--model", self._model_path, "--device", "cpu", *inputs]
        with self.stderr_path.open("a") as stderr:
            self._process = subprocess.Popen(
                command, cwd=self.directory, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True, umask=0
            )
        url_line = self._process.stdout.readline()
        assert url_line, self.stderr_path.read_text()
        database_line = self._process.stdout.readline()
        self.url = url_line.split()[-1]
        self.port = urlsplit(self.url).port
        self.origin = f"http://127.0.0.1:{self.port}"
        self.database_path = Path(database_line.partition(" in ")[2].strip())

    def stop(self, signal_number):
        """Send a signal to the process, wait for it to exit, and return its exit code."""
        self._process.send_signal(signal_number)
        self._process.communicate(timeout=_EXIT_TIMEOUT_SECONDS)
        return self._process.returncode
