import pytest

from mdating.corpus.dates.days import DAY_RULES
from mdating.corpus.dates.numerals import NUMERAL_RULES
from mdating.corpus.dates.ranges import RANGE_RULES
from mdating.corpus.dates.tokenizer import ARABIC_WORD_ORDER_RULE, DOUBTFUL_PORTION_RULE, TOKEN_RULES, WORD_RULES

ALL_RULES = (
    DOUBTFUL_PORTION_RULE,
    *NUMERAL_RULES,
    *WORD_RULES,
    ARABIC_WORD_ORDER_RULE,
    *TOKEN_RULES,
    *DAY_RULES,
    *RANGE_RULES,
)


@pytest.mark.parametrize("rule", ALL_RULES, ids=lambda rule: rule.example[0])
def test_rewrite_text_reproduces_example_of_rule(rule):
    text, expected = rule.example
    assert rule.rewrite_text(text).split() == expected.split()
