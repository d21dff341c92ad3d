"""Regular-expression substitutions that are applied in sequence, each with an example."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, kw_only=True)
class RewriteRule:
    """One substitution.

    Attributes:
        example: An input and the expected output of this rule alone, apart from extra spaces.
            The tests check every example.
        pattern: A regular expression in `re.VERBOSE` syntax, in which a literal space is written `[ ]`.
            It is compiled on first use.
        replacement: A template or a function, as for `re.sub`.
    """

    example: tuple[str, str]
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]

    @cached_property
    def _compiled_pattern(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.VERBOSE)

    def rewrite_text(self, text: str) -> str:
        """Replace every match of the pattern.

        Args:
            text: The input, in which all non-overlapping matches are replaced.

        Returns:
            The text with each match substituted by `replacement`.
        """
        return self._compiled_pattern.sub(self.replacement, text)


def apply_rules(rules: Iterable[RewriteRule], text: str) -> str:
    """Apply rules in order, each to the output of the previous one.

    Args:
        rules: The substitutions, in order of application.
        text: The input of the first rule.

    Returns:
        The output of the last rule.
    """
    for rule in rules:
        text = rule.rewrite_text(text)
    return text
