"""Locating the files of a backbone, in a local directory, in the Hugging Face cache or on the Hub."""

import os
from pathlib import Path

from mdating.errors import MdatingError
from mdating.io.git_lfs import check_not_lfs_pointer
from mdating.io.hub import HubDownloadError, HubFileNotFoundError, download_hub_file, is_hub_file_cached
from mdating.runtime.optional_dependencies import require_extra


class BackboneFiles:
    """The files of one backbone. Those of a Hub repository all come from one commit.

    Args:
        name: A local directory, a Hugging Face repository such as `facebook/dinov2-small`, or a timm model name.
        revision: The commit hash, tag or branch of the repository. None selects the default branch.

    Raises:
        MdatingError: If `name` is none of these, or if it is a directory and `revision` is set.
    """

    def __init__(self, name: str, *, revision: str | None) -> None:
        self._directory = find_local_directory(name)
        if self._directory is not None and revision is not None:
            raise MdatingError(
                f"features.backbone.revision must be null for the local directory {name}, got {revision!r}."
            )
        self._repository = "" if self._directory else _resolve_repository(name)
        self._revision = revision

    def find_first_file(self, *file_names: str) -> Path | None:
        """Find one of several alternative files, and download it if necessary.

        Args:
            *file_names: The names in order of preference. A cached file precedes one that needs a download, so that a
                cached backbone loads without a network connection.

        Returns:
            The local path, or None if the backbone has none of these files.

        Raises:
            MdatingError: If the download fails, or the file is a Git LFS pointer.
        """
        if self._directory is None:
            path = self._fetch_first_file(file_names)
        else:
            paths = [self._directory / file_name for file_name in file_names]
            path = next(filter(Path.is_file, paths), None)
        if path is not None:
            check_not_lfs_pointer(path)
        return path

    def _fetch_first_file(self, file_names: tuple[str, ...]) -> Path | None:
        cached_names = [
            name for name in file_names if is_hub_file_cached(self._repository, name, revision=self._revision)
        ]
        for file_name in cached_names or file_names:
            try:
                path = download_hub_file(self._repository, file_name, revision=self._revision)
            except HubFileNotFoundError:
                continue
            except HubDownloadError as error:
                raise MdatingError(
                    f"The backbone {self._repository} is not a local directory, and its {file_name} cannot be "
                    f"downloaded from Hugging Face at revision {self._revision or 'main'} ({error.reason}). Check "
                    "features.backbone.name and features.backbone.revision, or name the directory of a saved model."
                ) from error
            self._revision = path.parent.name  # The commit hash, since a branch may move between two downloads.
            return path
        return None


def find_local_directory(name: str) -> Path | None:
    """Interpret the name of a backbone as a local directory.

    Args:
        name: The name of the backbone. It may start with `~`.

    Returns:
        The directory, or None if it does not exist.
    """
    # `Path.expanduser` raises an error for a name such as "~1".
    directory = Path(os.path.expanduser(name))  # noqa: PTH111
    return directory if directory.is_dir() else None


def _resolve_repository(name: str) -> str:
    """Return the Hugging Face repository, OWNER/NAME, of a backbone that is not a local directory."""
    name = name.removeprefix("hf-hub:")
    # A relative path such as "./model" or "~/model" also has one slash, but starts with punctuation.
    is_repository_name = name.count("/") == 1 and name[0].isalnum()
    if is_repository_name:
        return name
    if "/" in name or "\\" in name:
        raise MdatingError(f"The backbone directory {name} does not exist.")

    with require_extra("timm", purpose=f"The backbone {name}"):
        from timm.models import get_pretrained_cfg, list_pretrained

    # timm accepts both "architecture.tag" and "architecture", which stands for its default tag.
    tagged_names = set(list_pretrained())
    architecture_names = {tagged_name.partition(".")[0] for tagged_name in tagged_names}
    if name in tagged_names or name in architecture_names:
        repository = get_pretrained_cfg(name).hf_hub_id
        if repository:
            return str(repository)
    raise MdatingError(
        f"features.backbone.name must be a directory, a timm model name or a Hugging Face OWNER/NAME, got {name!r}."
    )
