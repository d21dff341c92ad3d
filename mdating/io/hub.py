"""Downloads from the Hugging Face Hub."""

from pathlib import Path

from mdating.errors import MdatingError


class HubDownloadError(MdatingError):
    """A file cannot be downloaded from the Hub.

    Args:
        repository: The repository, as `OWNER/NAME`.
        filename: The path of the file in the repository.
        reason: The type name of the underlying exception.

    Attributes:
        reason: The type name of the underlying exception.
    """

    def __init__(self, repository: str, filename: str, reason: str) -> None:
        super().__init__(f"Cannot download {filename} of {repository} from Hugging Face ({reason}).")
        self.reason = reason


class HubFileNotFoundError(HubDownloadError):
    """The repository exists, but does not contain the file."""


def is_hub_file_cached(repository: str, filename: str, *, revision: str | None = None) -> bool:
    """Return whether the local Hub cache has a file, without any network request.

    Args:
        repository: The repository, as `OWNER/NAME`.
        filename: The path of the file in the repository.
        revision: A commit hash, tag or branch. None selects the default branch.

    Returns:
        True if `download_hub_file` would return the cached file.
    """
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(repository, filename, revision=revision), str)


def download_hub_file(repository: str, filename: str, *, revision: str | None = None) -> Path:
    """Download one file of a Hub repository. A file in the local Hub cache needs no network request.

    Args:
        repository: The repository, as `OWNER/NAME`.
        filename: The path of the file in the repository.
        revision: A commit hash, tag or branch. None selects the default branch.

    Returns:
        The path of the file in the local Hub cache, under a directory that is named by the commit hash.

    Raises:
        HubFileNotFoundError: If the repository has no such file.
        HubDownloadError: If the download fails for any other reason.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        cache_entry = try_to_load_from_cache(repository, filename, revision=revision)
        if cache_entry is None:
            cache_entry = hf_hub_download(repository, filename, revision=revision)
    except Exception as error:  # The client also propagates the exceptions of its HTTP library.
        reason = type(error).__name__
        # LocalEntryNotFoundError is a subclass that means "offline and not cached".
        if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
            raise HubFileNotFoundError(repository, filename, reason) from error
        raise HubDownloadError(repository, filename, reason) from error

    # The cache returns a sentinel object for a file that an earlier request found to be missing.
    if not isinstance(cache_entry, str):
        raise HubFileNotFoundError(repository, filename, EntryNotFoundError.__name__)
    return Path(cache_entry)
