"""Compiling exported tables with pdfLaTeX."""

import shutil
import subprocess

import pytest


def _has_booktabs():
    if not (shutil.which("pdflatex") and shutil.which("kpsewhich")):
        return False
    return subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode == 0


requires_latex = pytest.mark.skipif(not _has_booktabs(), reason="pdflatex or booktabs is not installed")


def compile_latex_tables(table_paths, output_directory, *, packages):
    """Compile the tables into `tables.pdf` in `output_directory`, one to a page, and return the log."""
    preamble = [r"\documentclass{article}", *(rf"\usepackage{{{package}}}" for package in packages)]
    tables = [path.read_text(encoding="utf-8") + r"\clearpage" for path in table_paths]
    source = "\n".join([*preamble, r"\begin{document}", *tables, r"\end{document}"])
    (output_directory / "tables.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    process = subprocess.run(command, cwd=output_directory, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout
    return process.stdout
