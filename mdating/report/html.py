"""Rendering of the Jinja templates in `templates/`. All values are HTML-escaped, and undefined names are errors."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mdating.io.atomic_write import write_text
from mdating.report.formatting import format_as_sentence, format_page_name, format_year_range


def write_html(path: Path, template_name: str, **context: Any) -> None:
    """Render a template, and write the result atomically.

    Args:
        path: The output file.
        template_name: The name of a file in `templates/`.
        **context: The template's variables.

    Raises:
        MdatingError: If `path` cannot be written.
    """
    template = _get_environment().get_template(template_name)
    write_text(path, template.render(context))


def load_macros(template_name: str, **context: Any) -> Any:
    """Load the macros of a template, to render HTML fragments from Python.

    Args:
        template_name: The name of a file in `templates/`.
        **context: The variables that the macros use besides their arguments.

    Returns:
        A module with one attribute for each macro. Calling it returns HTML.
    """
    return _get_environment().get_template(template_name).make_module(context)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mdating.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["format_as_sentence"] = format_as_sentence
    environment.globals["format_page_name"] = format_page_name
    environment.globals["format_year_range"] = format_year_range
    return environment
