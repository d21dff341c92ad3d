import sqlite3
from contextlib import closing

from filelock import FileLock

from mdating.workbench.database import create_database_file
from tests.helpers.cli import run_cli


def test_serve_does_not_migrate_database_that_another_server_holds(tmp_path):
    database_path = create_database_file(tmp_path)
    with FileLock(tmp_path / "serving.lock"):
        assert "is already open" in run_cli("serve", "--no-browser", "--workbench", tmp_path)
    with closing(sqlite3.connect(database_path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (0,)
