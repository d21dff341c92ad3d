"""A published record of Zenodo's REST API (https://developers.zenodo.org)."""

from pydantic import AliasChoices, AliasPath, BaseModel, Field, NonNegativeInt, ValidationError, field_validator

from mdating.corpus.pages.http.download import download_json
from mdating.errors import MdatingError, UnreadablePageError

ZENODO_URL = "https://zenodo.org"

# One path component that is not hidden, on any operating system.
_FILE_NAME_PATTERN = r"^[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*$"


class ZenodoFile(BaseModel):
    """One file of a record. The API has two forms of it: that of records, and that of depositions.

    Attributes:
        name: The file name.
        byte_count: The size.
        md5: The MD5 checksum, in hexadecimal.
        url: The URL of the content.
    """

    name: str = Field(validation_alias=AliasChoices("key", "filename"), pattern=_FILE_NAME_PATTERN)
    byte_count: NonNegativeInt = Field(validation_alias=AliasChoices("size", "filesize"))
    md5: str = Field(validation_alias="checksum", pattern="^(md5:)?[0-9a-f]{32}$")
    url: str = Field(validation_alias=AliasChoices(AliasPath("links", "download"), AliasPath("links", "self")))

    @field_validator("md5")
    @classmethod
    def _remove_algorithm(cls, checksum: str) -> str:
        return checksum.removeprefix("md5:")


class ZenodoRecord(BaseModel):
    """The parts of a record that a download needs.

    Attributes:
        title: The title.
        licence: The identifier of the licence, or None if the record states none.
        files: The files. A restricted record lists none.
    """

    title: str = Field(validation_alias=AliasPath("metadata", "title"))
    licence: str | None = Field(
        default=None,
        validation_alias=AliasChoices(AliasPath("metadata", "license", "id"), AliasPath("metadata", "license")),
    )
    files: list[ZenodoFile] = []


def fetch_record(record_id: int, *, base_url: str) -> ZenodoRecord:
    """Download the description of a record.

    Args:
        record_id: The number of the record.
        base_url: `ZENODO_URL`, or a mirror of it.

    Returns:
        The record, with at least one file.

    Raises:
        MdatingError: If the request fails, the response is not a record, or the record has no public file.
    """
    url = f"{base_url.rstrip('/')}/api/records/{record_id}"
    try:
        record = ZenodoRecord.model_validate_json(download_json(url).content)
    except UnreadablePageError as error:
        raise MdatingError(f"Cannot read Zenodo record {record_id}: {error}.") from error
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"])) or "response"
        raise MdatingError(f"{url} is not a valid Zenodo record ({location}: {first_error['msg']}).") from error
    if not record.files:
        raise MdatingError(f"The Zenodo record {url} lists no public files.")
    return record
