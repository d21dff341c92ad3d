import asyncio
from http import HTTPStatus

import httpx
from fastapi import FastAPI

from mdating.workbench.application import Application
from mdating.workbench.repositories.thumbnails import ThumbnailRepository
from mdating.workbench.routes import create_router


def send_request(database, method, path, *, content=None):
    """Send a request to the routes in this process, without a service and without authorization."""
    web_app = FastAPI()
    web_app.include_router(create_router(Application(database)))

    async def fetch_response():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(web_app), base_url="http://127.0.0.1") as client:
            return await client.request(method, path, content=content)

    return asyncio.run(fetch_response())


def test_get_thumbnail_serves_entry_until_it_is_removed(database, entry_repository, importer, volume_directory):
    (entry_id,) = importer.add_input(str(volume_directory / "f1.jpg")).page_ids
    ThumbnailRepository(database).save_thumbnail(entry_id, b"JPEG content")
    assert send_request(database, "GET", f"/thumbnails/{entry_id}").content == b"JPEG content"
    entry_repository.remove_entries([entry_id])
    assert send_request(database, "GET", f"/thumbnails/{entry_id}").status_code == HTTPStatus.NOT_FOUND


def test_upload_file_discards_oversized_stream(database, monkeypatch):
    async def generate_chunks():
        while True:
            yield bytes(1000)

    monkeypatch.setattr("mdating.workbench.uploads.MAX_UPLOAD_BYTES", 5000)
    response = send_request(database, "PUT", "/drops/1?name=a.tif", content=generate_chunks())
    assert response.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    assert [path for path in (database.directory / "uploads").rglob("*") if path.is_file()] == []
