"""The HTTP endpoints for images and uploads. All other traffic uses NiceGUI's websocket.

Images are requested by entry ID, so no request can name a file.
"""

import asyncio
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from starlette.requests import ClientDisconnect

from mdating.corpus.orientation import Orientation
from mdating.errors import MdatingError
from mdating.workbench.application import Application

if TYPE_CHECKING:
    from mdating.workbench.drops import Drop

# The screens change the query string of an image's URL whenever the image changes.
_IMAGE_CACHE_HEADERS = {"Cache-Control": "private, max-age=86400"}
# The ID becomes part of the name of a directory.
_DropId = Annotated[str, Path(pattern=r"^[0-9A-Za-z-]{1,64}$")]


def create_router(application: Application) -> APIRouter:
    """Create the endpoints for thumbnails, viewer tiles and uploads.

    Args:
        application: The workbench to serve.

    Returns:
        The router, which does no authorization. Its endpoints respond with status 404 for a missing image, 400 for
        an invalid upload, and 413 for an oversized one.
    """
    router = APIRouter()

    @router.get("/thumbnails/{entry_id}")
    def get_thumbnail(entry_id: int) -> Response:
        if application.entries.get_entry(entry_id) is None:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return _make_jpeg_response(application.thumbnails.get_thumbnail(entry_id))

    @router.get("/tiles/{entry_id}/{level}/{column}/{row}")
    def get_tile(
        entry_id: int,
        level: int,
        column: int,
        row: int,
        *,
        quarter_turn_count: int = 0,
        mirrored: bool = False,
    ) -> Response:
        service = application.service
        entry = application.entries.get_entry(entry_id)
        if service is None or entry is None:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        orientation = Orientation(rotation=quarter_turn_count % 4 * 90, mirrored=mirrored)
        try:
            viewer_image = service.viewer_images.load_image(entry, orientation)
        except MdatingError as error:
            raise HTTPException(HTTPStatus.NOT_FOUND, str(error)) from error
        return _make_jpeg_response(viewer_image.render_tile(level=level, column=column, row=row))

    router.include_router(_create_drop_router(application))
    return router


def _create_drop_router(application: Application) -> APIRouter:
    """Create the endpoints that upload_queue.js calls: one for each file of a drop, and one that ends the drop."""
    router = APIRouter()
    drops: dict[str, Drop] = {}

    @router.put("/drops/{drop_id}")
    async def upload_file(
        request: Request,
        drop_id: _DropId,
        *,
        upload_name: Annotated[str, Query(alias="name")],
        is_single_file: bool = False,
    ) -> list[int] | None:
        try:
            path = await application.uploads.stage_upload(request, upload_name, drop_id=drop_id)
            service = await application.wait_for_service()
            from mdating.workbench.drops import Drop  # Imports torch.

            drop = drops.setdefault(drop_id, Drop(service, application.uploads, drop_id))
            return await asyncio.to_thread(drop.add_file, path, upload_name, is_single_file=is_single_file)
        except (MdatingError, OSError, ClientDisconnect) as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, str(error)) from error

    @router.post("/drops/{drop_id}/finish")
    def finish_drop(drop_id: _DropId) -> list[str]:
        drop = drops.pop(drop_id, None)
        try:
            return drop.finish_uploads() if drop else []
        except (MdatingError, OSError) as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, str(error)) from error
        finally:
            application.uploads.discard_drop(drop_id)

    return router


def _make_jpeg_response(jpeg: bytes | None) -> Response:
    if jpeg is None:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    return Response(jpeg, media_type="image/jpeg", headers=_IMAGE_CACHE_HEADERS)
