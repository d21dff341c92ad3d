"""Lower-case Roman numerals: patterns that match them, and their values."""

from itertools import pairwise

# In each pattern the lookahead excludes the empty string. Medieval "iiii" is accepted for 4.
#: Matches 1 to 29, which covers the numbers of centuries: "xiv".
CENTURY_NUMERAL_PATTERN = "(?=[ivx])x{0,2}(?:ix|iv|v?i{0,4})"
#: Matches 1 to 89, which covers the years of a reign: "xliv".
REGNAL_NUMERAL_PATTERN = "(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,4})"
#: Matches 1 to 12, the numbers of months: "iii".
MONTH_NUMERAL_PATTERN = "(?=[ivx])(?:xii?|ix|x|iv|v?i{0,3})"

_LETTER_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100, "d": 500, "m": 1000}


def parse_roman_numeral(numeral: str) -> int:
    """Compute the value of a Roman numeral.

    Args:
        numeral: Lower-case letters from "ivxlcdm".

    Returns:
        The value. A letter that precedes a larger one is subtracted.

    Examples:
        >>> parse_roman_numeral("mcccxlii")
        1342
    """
    letter_values = [_LETTER_VALUES[letter] for letter in numeral]
    total = 0
    for value, next_value in pairwise([*letter_values, 0]):
        if value < next_value:
            total -= value
        else:
            total += value
    return total
