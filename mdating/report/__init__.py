"""Presentation of results: console tables, plots, exported files and self-contained HTML reports."""
