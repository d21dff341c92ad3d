"""The names of the files that runs and sweeps write, and that `mdating compare` reads."""

PREDICTIONS_FILE_NAME = "predictions.csv"
METRICS_FILE_NAME = "metrics.json"
RANKING_FILE_NAME = "ranking.csv"
SEED_SUMMARY_FILE_NAME = "over_seeds.csv"
