"""The cache keys and the cache entries of a page.

A page has one *summary* entry, with its status, pixel hash, script, letter count and text size, one entry with its
signature, and one for each view. Each key is a hash of the page's content and of all settings and weights that
determine the entry. So an entry is never stale, a renamed file keeps its entries, and a new view does not invalidate
those of the other views.

Any change to the hashed values or to their structure invalidates every user's cache.
"""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
import torch
import xxhash

from mdating.config.settings import compute_fingerprint
from mdating.corpus.copies.signature import PageSignature
from mdating.corpus.pages import Page
from mdating.features.extraction.cache import FeatureCache
from mdating.features.extraction.result import ExtractionResult
from mdating.features.view import View
from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.page_analysis.network import PAGE_ANALYSIS_WEIGHTS_PATH
from mdating.ink.preprocessing import PreprocessingConfig

#: Increment this when preprocessing or a view returns different numbers for the same settings.
_CACHE_VERSION = 7


class SettingsHashes(NamedTuple):
    """For each cache entry of a page, a hash of everything except the page that determines the entry.

    Attributes:
        summary: The hash for the summary entry.
        views: The hash for the entry of each view, by view name.
    """

    summary: str
    views: dict[str, str]


def compute_settings_hashes(
    views: Mapping[str, View],
    *,
    preprocessing: PreprocessingConfig,
    augmentation: AugmentationConfig,
    device: torch.device,
) -> SettingsHashes:
    """Compute the part of the cache keys that all pages of an extraction share.

    Args:
        views: The views by name.
        preprocessing: The preprocessing settings.
        augmentation: The augmentation settings.
        device: The device of the extraction. It determines the precision of the networks.

    Returns:
        The hash for each entry.

    Raises:
        MdatingError: If the weights of the binarizer or of a view cannot be read.
    """
    preprocessing_signature = preprocessing.model_dump(mode="json")
    preprocessing_signature["int8"] = preprocessing.uses_int8(device)
    if preprocessing.binarizer == "binet":
        preprocessing_signature["binet_weights"] = xxhash.xxh3_128_hexdigest(preprocessing.read_binet_weights())
    if preprocessing.extent != "raw":
        preprocessing_signature["page_analysis"] = xxhash.xxh3_128_hexdigest(PAGE_ANALYSIS_WEIGHTS_PATH.read_bytes())
    augmentation_signature = augmentation.model_dump() if augmentation.copies else None

    view_hashes = {}
    for name, view in views.items():
        entry_signature = (view.signature(device), augmentation_signature)
        view_hashes[name] = compute_fingerprint(_CACHE_VERSION, preprocessing_signature, entry_signature)
    summary_hash = compute_fingerprint(_CACHE_VERSION, preprocessing_signature, None)
    return SettingsHashes(summary=summary_hash, views=view_hashes)


class PageCache:
    """The entries of one page in a `FeatureCache`.

    Args:
        cache: The store that holds the entries.
        page: The source page. Its content is hashed, but not decoded.
        views: The views by name.
        settings_hashes: The result of `compute_settings_hashes` for those views.

    Raises:
        UnreadablePageError: If the content of the page cannot be read.
    """

    def __init__(
        self, cache: FeatureCache, page: Page, *, views: Mapping[str, View], settings_hashes: SettingsHashes
    ) -> None:
        content_digest = page.compute_digest()
        self._cache = cache
        self._summary_key = compute_fingerprint(content_digest, settings_hashes.summary)
        self._signature_key = compute_fingerprint(self._summary_key, "signature")
        self._view_keys: dict[str, str] = {}
        for name, view in views.items():
            key = compute_fingerprint(content_digest, settings_hashes.views[name])
            if view.depends_on_file_name:
                key = compute_fingerprint(key, page.file, str(page.path))
            self._view_keys[name] = key

    def load_into(self, result: ExtractionResult) -> bool:
        """Copy the cached summary, signature and features into `result`, or nothing if one of the first two is missing.

        Args:
            result: The result to update in place. Features that it already has are not loaded again.

        Returns:
            Whether `result` is now complete, so that nothing remains to be computed.
        """
        summary = self._cache.load_array(self._summary_key)
        signature_bytes = self._cache.load_array(self._signature_key)
        if summary is None or signature_bytes is None:
            return False
        result.signature = PageSignature.from_bytes(signature_bytes.tobytes())
        result.pixel_hash, result.status, result.reason, result.script, *measurements = summary.tolist()
        result.letter_count, result.text_size = map(float, measurements)

        for name, key in self._view_keys.items():
            if name in result.features:
                continue
            features = self._cache.load_array(key)
            if features is not None:
                result.features[name] = torch.from_numpy(features)
        return result.status == "no_text" or len(result.features) == len(self._view_keys)

    def save_features(self, result: ExtractionResult, view_names: Iterable[str]) -> None:
        """Save the features of some views.

        Args:
            result: The result of the page.
            view_names: The views to save. Those for which `result` has no features are skipped.
        """
        for name in view_names:
            if name in result.features:
                self._cache.save_array(self._view_keys[name], result.features[name].numpy())

    def save_summary(self, result: ExtractionResult) -> None:
        """Save the signature, and then the summary entry as an array of six strings.

        Args:
            result: The result of the page.
        """
        if result.signature is not None:
            self._cache.save_array(self._signature_key, np.frombuffer(result.signature.to_bytes(), np.uint8))
        summary = (
            result.pixel_hash,
            result.status,
            result.reason,
            result.script,
            result.letter_count,
            result.text_size,
        )
        self._cache.save_array(self._summary_key, np.array(summary))

    def acquire_lock(self, *, blocking: bool) -> AbstractContextManager[bool]:
        """Lock the page against other jobs with the same preprocessing.

        Args:
            blocking: Whether to wait while another job holds the lock.

        Returns:
            A context manager that yields whether the caller should process the page.
        """
        return self._cache.acquire_lock(self._summary_key, blocking=blocking)
