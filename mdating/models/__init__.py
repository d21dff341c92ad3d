"""Estimators that learn dates from feature tensors, and the numerical solvers behind them."""
