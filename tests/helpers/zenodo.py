"""A mock of Zenodo's records API, and the archives that it serves."""

import hashlib
import io
import tarfile
import zipfile

from tests.helpers.iiif_server import Response
from tests.helpers.page_files import RGB_NOISE, encode_pixels

RECORD_PATH = "/api/records/1194357"
PPM_CONTENT = encode_pixels(RGB_NOISE, "PPM")


def make_tar(content_by_name, **member_attributes):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in content_by_name.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            for attribute_name, value in member_attributes.items():
                setattr(member, attribute_name, value)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def make_zip(content_by_name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in content_by_name.items():
            archive.writestr(name, content)
    return buffer.getvalue()


MPS_ARCHIVES = {
    "1300.tar.gz": make_tar({"MPS1300_0001.ppm": PPM_CONTENT}),
    "1325.zip": make_zip({"MPS1325_0001.ppm": PPM_CONTENT}),
}


def serve_record(server, content_by_name, *, max_response_bytes=None):
    """Serve a record and its files, with range requests. A response ends early after `max_response_bytes`."""
    content_by_path = {f"{RECORD_PATH}/files/{name}/content": content for name, content in content_by_name.items()}
    files = [
        {
            "key": name,
            "size": len(content),
            "checksum": f"md5:{hashlib.md5(content).hexdigest()}",
            "links": {"self": f"{server.url}{path}"},
        }
        for name, (path, content) in zip(content_by_name, content_by_path.items(), strict=True)
    ]
    record = {"metadata": {"title": "MPS", "license": {"id": "cc-by-4.0"}}, "files": files}
    server.responses[RECORD_PATH] = [record]

    def handle_request(path):
        content = content_by_path[path]
        start = int(server.request_headers[-1].get("Range", "0").removeprefix("bytes=").rstrip("-"))
        headers = {"Content-Length": len(content) - start}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return Response(206 if start else 200, headers, content[start:][:max_response_bytes])

    server.default_handler = handle_request
    return record
