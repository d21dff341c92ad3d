"""Feature extraction: from preprocessed pages to feature vectors.

Most features come in two forms, in one module: a plain function on tensors, such as `hinges.hinge`, and a `View`
subclass, such as `hinges.HingeView`, that holds the function's settings and is selected by its `kind` in configs and
model files. `extraction.pipeline.FeaturePipeline` applies views to pages and caches the results.
"""
