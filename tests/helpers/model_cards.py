"""Model cards for models that tests assemble by hand."""

from dataclasses import replace

from mdating.inference.model_card import MetricBreakdowns, Metrics, ModelCard

_PLACEHOLDER_CARD = ModelCard(
    name="test",
    data_label="test corpus",
    is_generated=False,
    credit="",
    base=None,
    sources=(),
    page_count=24,
    manuscript_count=12,
    known_scripts=(),
    test_page_count=24,
    split_description="by manuscript, 5 stratified folds",
    notes=(),
    metrics=Metrics(interval_error=20.0, mae=30.0, accuracy=0.5, cs25=0.5, coverage80=0.8, width80=150.0, bias=0.0),
    breakdowns=MetricBreakdowns(),
    hardware="CPU",
    version="0.0.0",
)


def make_model_card(**fields):
    """Return a card with the given fields, and placeholder values for the others."""
    return replace(_PLACEHOLDER_CARD, **fields)
