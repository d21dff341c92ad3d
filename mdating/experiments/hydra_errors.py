"""One-line messages for the errors of Hydra and OmegaConf."""

import re

from hydra.errors import MissingConfigException, OverrideParseException


def format_hydra_error(error: Exception) -> str:
    """Reduce an error to one line, with a remedy for the common mistakes.

    Args:
        error: An exception from parsing overrides, composing a config or resolving it.

    Returns:
        The message for the user.
    """
    message = str(error).strip()
    first_line, _, _ = message.partition("\n")
    if first_line.startswith("Could not override 'experiment'"):
        return "An experiment is selected with a plus sign: +experiment=NAME."
    if first_line.startswith("Ambiguous value"):
        return f"{first_line}: add -m to sweep over the values, or put them in [brackets] to make a list."

    unknown_setting = re.match(r"Could not override '(?P<name>[^']*)'", first_line)
    if unknown_setting:
        return f"There is no setting {unknown_setting['name']} in this experiment. Add --cfg job to list its settings."

    if isinstance(error, OverrideParseException):
        if "=" not in error.override:
            return f"Cannot parse {error.override}: settings have the form NAME=VALUE, such as data.root=DIRECTORY."
        return f"Cannot parse the override {error.override}: {first_line}."
    if isinstance(error, MissingConfigException) and error.options:
        return f"{first_line}. Use one of {', '.join(error.options)}."
    return first_line
