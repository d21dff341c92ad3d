"""The built-in estimators. Configs and model files select one by its `kind`."""
