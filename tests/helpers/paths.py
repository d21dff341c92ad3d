"""Locations of the repository and of the test data."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]
TEST_DATA_DIRECTORY = REPOSITORY_ROOT / "tests" / "data"
STORED_MODELS_DIRECTORY = TEST_DATA_DIRECTORY / "stored_models"
