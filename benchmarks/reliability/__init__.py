"""How often a model's dates, intervals and statuses are wrong, on collections that it was not trained on."""
