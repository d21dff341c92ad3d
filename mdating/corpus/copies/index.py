"""Finding the copies of a page among many, without comparing it with each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from mdating.corpus.copies.signature import PageSignature
from mdating.corpus.copies.verification import align_signatures
from mdating.corpus.groups import compute_group_ids

_SUBSTRING_COUNT = 4
_SUBSTRING_VALUE_COUNT = 2**16
_MAX_VOTE_DISTANCE = 10  # The Hamming distance up to which a keypoint votes for a page.
_MIN_VOTE_COUNT = 4
_MAX_CANDIDATE_COUNT = 16
_ROTATION_COUNT = 4


class SignatureIndex:
    """The signatures of known pages, in a multi-index hash table (Norouzi, Punjani and Fleet, 2012).

    A keypoint is compared only with those that share one of the four 16-bit substrings of its descriptor. Similar
    keypoints vote for their pages, and the pages with the most votes are verified.

    Args:
        signatures: The signature of each page, by its pixel hash.
    """

    def __init__(self, signatures: Mapping[str, PageSignature]) -> None:
        self._pixel_hashes = list(signatures)
        self._signatures = [signature.truncate_for_index() for signature in signatures.values()]
        descriptors_by_page = [signature.descriptors for signature in self._signatures]
        descriptors = np.concatenate([np.empty(0, np.uint64), *descriptors_by_page])
        page_indices = np.repeat(np.arange(len(signatures)), [len(values) for values in descriptors_by_page])

        bucket_ids = _compute_bucket_ids(descriptors)
        keypoint_indices = np.argsort(bucket_ids) // _SUBSTRING_COUNT
        self._descriptors = descriptors[keypoint_indices]
        self._page_indices = page_indices[keypoint_indices]
        self._bucket_sizes = np.bincount(bucket_ids, minlength=_SUBSTRING_COUNT * _SUBSTRING_VALUE_COUNT)
        self._bucket_ends = self._bucket_sizes.cumsum()

    def find_copies(self, query: PageSignature, *, excluded_hash: str = "") -> Iterator[str]:
        """Find the indexed pages that show the same page as a query, or a part of it.

        Args:
            query: The result of `compute_signature`.
            excluded_hash: The pixel hash of an indexed page to ignore, such as the query's own.

        Yields:
            The pixel hash of each such page.
        """
        # A copy can be rotated, as when it has lost its EXIF orientation.
        for _ in range(_ROTATION_COUNT):
            for page_index in self._find_candidates(query):
                pixel_hash = self._pixel_hashes[page_index]
                if pixel_hash != excluded_hash and align_signatures(self._signatures[page_index], query).is_copy:
                    yield pixel_hash
            query = query.rotate_counterclockwise()

    def _find_candidates(self, query: PageSignature) -> list[int]:
        """List the indices of the pages that have enough votes, with the most votes first."""
        descriptors = query.descriptors
        bucket_ids = _compute_bucket_ids(descriptors)
        sizes = self._bucket_sizes[bucket_ids]
        # The concatenation of the ranges of rows that the buckets span.
        rows = np.arange(sizes.sum()) + np.repeat(self._bucket_ends[bucket_ids] - sizes.cumsum(), sizes)
        query_indices = np.repeat(np.arange(len(bucket_ids)) // _SUBSTRING_COUNT, sizes)
        is_similar = np.bitwise_count(self._descriptors[rows] ^ descriptors[query_indices]) <= _MAX_VOTE_DISTANCE

        # A keypoint has one vote for a page, however many substrings or keypoints of it match.
        votes = np.unique(self._page_indices[rows[is_similar]] * len(descriptors) + query_indices[is_similar])
        page_indices, vote_counts = np.unique(votes // len(descriptors), return_counts=True)
        order = np.argsort(-vote_counts, kind="stable")[:_MAX_CANDIDATE_COUNT]
        return page_indices[order[vote_counts[order] >= _MIN_VOTE_COUNT]].tolist()


class ImageSet:
    """A set of images, such as a model's training pages, that also contains their copies.

    Args:
        pixel_hashes: The pixel hashes of the images.
        signatures: Their signatures, by pixel hash. An image without one matches only identical pixels.
    """

    def __init__(self, pixel_hashes: Iterable[str], signatures: Mapping[str, PageSignature]) -> None:
        self._pixel_hashes = set(pixel_hashes)
        self._index = SignatureIndex(signatures) if signatures else None

    def contains_image(self, pixel_hash: str, signature: PageSignature | None) -> bool:
        """Check whether an image is in the set, or shows the same page as one that is.

        Args:
            pixel_hash: The image's pixel hash.
            signature: Its complete signature, if it has one.

        Returns:
            True for identical pixels, and for a copy.
        """
        if pixel_hash in self._pixel_hashes:
            return True
        return self._index is not None and signature is not None and any(self._index.find_copies(signature))


def identify_images(pixel_hashes: Sequence[str], signatures: Mapping[str, PageSignature]) -> list[str]:
    """Give the pages of a corpus a label that is equal for the copies of one image, and for the copies of those.

    Args:
        pixel_hashes: The pixel hash of each of N pages.
        signatures: Complete signatures, by pixel hash. A page without one matches only identical pixels.

    Returns:
        For each page, the pixel hash of the first page that shows its image.
    """
    index = SignatureIndex(signatures)
    page_index_by_hash = {pixel_hash: page_index for page_index, pixel_hash in enumerate(pixel_hashes)}
    links = [
        (page_index_by_hash[pixel_hash], page_index_by_hash[copy_hash])
        for pixel_hash, signature in signatures.items()
        for copy_hash in index.find_copies(signature, excluded_hash=pixel_hash)
    ]
    group_ids = compute_group_ids(pixel_hashes, links=links).tolist()
    first_hashes: dict[int, str] = {}
    return [first_hashes.setdefault(*pair) for pair in zip(group_ids, pixel_hashes, strict=True)]


def _compute_bucket_ids(descriptors: np.ndarray) -> np.ndarray:
    """Compute the flattened `(K, 4)` buckets of uint64 `(K,)` descriptors. Each substring has its own table."""
    substrings = descriptors.view(np.uint16).reshape(-1, _SUBSTRING_COUNT)
    return (substrings + _SUBSTRING_VALUE_COUNT * np.arange(_SUBSTRING_COUNT)).reshape(-1)
