"""Batched numerical solvers that the estimators are built on."""
