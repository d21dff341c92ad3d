import shutil
import sqlite3
from contextlib import closing

import pytest

from mdating.errors import MdatingError
from mdating.workbench.database import DATABASE_FILE_NAME, Database


@pytest.mark.parametrize(
    ("file_name", "message"), [("f1.jpg", "contains other files"), (DATABASE_FILE_NAME, "not a database")]
)
def test_database_rejects_unrelated_file_without_modifying_it(file_name, message, tmp_path):
    content = "user data " * 100
    (tmp_path / file_name).write_text(content)
    with pytest.raises(MdatingError, match=message):
        Database(tmp_path)
    assert (tmp_path / file_name).read_text() == content


def test_database_rejects_sqlite_file_of_another_application(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE_NAME)) as connection:
        connection.execute("CREATE TABLE contacts (name TEXT)")
    with pytest.raises(MdatingError, match="is not a workbench database"):
        Database(tmp_path)


def test_transaction_rolls_back_nested_block_when_outer_block_raises(database):
    def insert_and_fail():
        with database.transaction():
            with database.transaction():
                database.execute("INSERT INTO settings (name, value) VALUES ('key', 'value')")
            raise RuntimeError("failure after the nested block")

    with pytest.raises(RuntimeError, match="after the nested block"):
        insert_and_fail()
    assert database.fetch_value("SELECT value FROM settings WHERE name = 'key'") is None


def test_database_converts_write_ahead_log_without_loss(tmp_path):
    """A killed server of an earlier release leaves its last changes in the log, which needs shared memory."""
    Database(tmp_path / "running").close()
    with closing(sqlite3.connect(tmp_path / "running" / DATABASE_FILE_NAME, isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("INSERT INTO settings (name, value) VALUES ('key', 'value')")
        shutil.copytree(tmp_path / "running", tmp_path / "killed")
    with closing(Database(tmp_path / "killed")) as database:
        assert database.fetch_value("PRAGMA journal_mode") == "delete"
        assert database.fetch_value("SELECT value FROM settings WHERE name = 'key'") == "value"
        assert [path.name for path in database.directory.iterdir()] == [DATABASE_FILE_NAME]
