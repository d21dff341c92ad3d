"""Parse catalogue date expressions, such as "s. XIII ex." or "24 Ed. III", into year ranges.

`parse_date` has four stages:

1. `clauses` splits the text at punctuation, and drops labels, citations, and the remarks that `remarks` allows.
2. `tokenizer` rewrites each clause in a small token language, which its docstring defines. `numerals`,
   `ordinals`, `reigns`, `hijri_months`, `nordic`, `vocabulary` and `days` define the rules.
3. `ranges` parses the tokens of one statement, which is a single date expression. It splits them into `terms`, such
   as the two ends of a range, between which `term_resolution` propagates the era, the unit and omitted digits.
4. `parser` combines the statements into one `DateRange`.

For example, "fin XIVe-début XVe s. (Samaran)" is stripped of its citation, becomes the tokens
`75:100 14TH - 0:25 15TH CENTURY`, and is parsed as two terms that span the years 1376 to 1425.
"""

from mdating.corpus.calendars import DateRange
from mdating.corpus.dates.parser import parse_date, parse_year_bounds

__all__ = ["DateRange", "parse_date", "parse_year_bounds"]
