"""Benchmarks of mdating's speed and accuracy. Run each from the repository root, as `python -m MODULE`.

benchmarks                  Each processing stage against the fastest other implementation.
benchmarks.commands         Time and peak memory of the commands, the Python API and whole training runs.
benchmarks.gpu              Agreement and speed of a GPU against the CPU.
benchmarks.calls            Counts of tensor calls and host synchronizations.
benchmarks.scaling          Time and peak memory on large corpora.
benchmarks.workbench        Response times of the workbench in a browser.
benchmarks.som_effort       Quantization error of a self-organizing map by epoch count and batch size.
benchmarks.soft_hinge       Agreement and dating error of the soft Hinge against the exact one.
benchmarks.volumes          Accuracy of pooled dates, unit boundaries and outlier parts.
benchmarks.base_model       Accuracy gained by transfer learning from a base model.
benchmarks.page_analysis    Accuracy on distorted pages, and rejection of print and foreign scripts.
benchmarks.reliability      Rates of unstable dates, missed intervals, wrong statuses and unrecognized training pages.
"""

from mdating.allocator import keep_freed_memory

keep_freed_memory()  # The commands under test configure the allocator in the same way.
