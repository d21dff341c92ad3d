"""Applying views to pages, for both training and prediction.

| Module | Purpose |
|---|---|
| `pipeline` | `FeaturePipeline`, the entry point: decodes, preprocesses and computes, through the cache |
| `result` | `ExtractionResult`, the outcome for one page |
| `computation` | Runs the views on preprocessed pages and on their augmented copies |
| `batch_loader` | Distributes pages over CPU threads, or groups them into GPU batches |
| `page_cache` | The cache keys and cache entries of a page |
| `cache` | `FeatureCache`, the store of arrays on disk |
| `locking` | File locks, with which concurrent jobs avoid duplicate work |
"""
