import os
import signal
from contextlib import closing

import pytest

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.workbench.application import Application
from mdating.workbench.database import Database
from mdating.workbench.organizer import Organizer
from mdating.workbench.page_importer import PageImporter
from mdating.workbench.repositories.entries import EntryRepository
from mdating.workbench.repositories.pages import PageRepository
from tests.helpers.workbench import SCRIPT_MODEL_PATH, write_volume
from tests.helpers.workbench_server import ServerProcess


@pytest.fixture(scope="session")
def page_images():
    """Two generated pages in an early hand, and then two in a late hand."""
    early_pages = [generate_page(age=0.1, writer=1, seed=seed) for seed in range(2)]
    late_pages = [generate_page(age=0.9, writer=2, seed=seed) for seed in range(2)]
    return early_pages + late_pages


@pytest.fixture
def volume_directory(tmp_path, page_images):
    """The directory "book", with f1.jpg and f2.jpg in the early hand and f10.jpg in the late hand."""
    return write_volume(tmp_path / "book", page_images)


@pytest.fixture
def workbench_directory(tmp_path):
    return tmp_path / "workbench"


@pytest.fixture
def database(workbench_directory):
    with closing(Database(workbench_directory)) as database:
        yield database


@pytest.fixture
def entry_repository(database):
    return EntryRepository(database)


@pytest.fixture
def page_repository(database):
    return PageRepository(database)


@pytest.fixture
def importer(database, page_repository):
    return PageImporter(database, page_repository)


@pytest.fixture
def organizer(database):
    return Organizer(database)


@pytest.fixture
def service_factory(workbench_directory):
    """A function that closes the test's workbench if it is open, and starts it as `mdating serve` would."""
    open_applications = []

    def start_service(model_path=SCRIPT_MODEL_PATH):
        if open_applications:
            open_applications.pop().close()
        application = Application(Database(workbench_directory))
        open_applications.append(application)
        return application.start_service([], model_path=model_path, device="cpu")

    yield start_service
    if open_applications:
        open_applications.pop().close()


@pytest.fixture
def service(service_factory):
    return service_factory()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One `mdating serve` process, which must exit cleanly and without having logged a traceback."""
    if os.name != "posix":
        pytest.skip("The server tests use signals and file modes")
    server = ServerProcess(tmp_path_factory.mktemp("server"), SCRIPT_MODEL_PATH)
    server.start()
    yield server
    assert server.stop(signal.SIGINT) == 0
    assert "Traceback" not in server.stderr_path.read_text()
