"""The pen strokes of the synthetic script.

A stroke is a polyline, written as space-separated "x,y" points. Coordinates are in x-heights, with y upwards from
the baseline.
"""

from typing import NamedTuple

import numpy as np


class LetterOutline(NamedTuple):
    """The shape of a letter before a writer's style is applied.

    Attributes:
        advance: The distance to the next letter, in x-heights.
        strokes: The polylines of the letter.
    """

    advance: float
    strokes: tuple[str, ...]


_BOWL = ".62,.85 .3,1.05 0,.75 0,.18 .25,-.05 .6,.25"
_ARCH = "0,.65 .42,1.08 .62,.8 .62,.12 .74,-.03 .9,.18"
_MINIM = "-.16,.8 0,1.03 .1,.82 .1,.12 .2,-.03 .36,.18"
_STEM = ".32,1.92 .08,2.05 .08,1 .08,.12 .2,-.03 .38,.18"

LETTER_OUTLINES = {
    "a": LetterOutline(1.0, (_BOWL, ".62,1 .62,.12 .74,-.03 .92,.18")),
    "b": LetterOutline(0.95, (_STEM, ".08,.7 .42,1.05 .68,.78 .68,.22 .25,-.03")),
    "c": LetterOutline(0.8, (_BOWL,)),
    "d": LetterOutline(0.95, (_BOWL, ".3,0 .66,.25 .66,.9 .3,1.35 -.05,1.7")),
    "e": LetterOutline(0.8, (_BOWL, ".3,1.02 .58,.78 .02,.45")),
    "g": LetterOutline(0.95, (_BOWL, ".62,1 .62,0 .7,-.55 .25,-.95 -.1,-.55")),
    "h": LetterOutline(1.0, (_STEM, ".08,.7 .45,1.08 .68,.8 .68,.05 .35,-.5")),
    "i": LetterOutline(0.52, (_MINIM,)),
    "l": LetterOutline(0.52, (_STEM,)),
    "m": LetterOutline(1.55, (_MINIM, _ARCH, ".62,.65 .96,1.08 1.16,.8 1.16,.12 1.28,-.03 1.44,.18")),
    "n": LetterOutline(1.05, (_MINIM, _ARCH)),
    "o": LetterOutline(0.92, (_BOWL, ".3,1.02 .64,.78 .64,.22 .28,-.02")),
    "p": LetterOutline(1.0, ("-.16,.8 0,1.03 .1,.82 .1,-1", ".1,.7 .45,1.05 .7,.78 .7,.2 .4,-.03 0,.12")),
    "q": LetterOutline(0.95, (_BOWL, ".62,1 .62,-1")),
    "r": LetterOutline(0.78, (_MINIM, ".1,.65 .42,1.05 .62,.85")),
    "s": LetterOutline(0.6, (".68,1.8 .42,2.05 .1,1.65 .1,.1 .05,-.3", "-.12,.9 .1,.95")),
    "t": LetterOutline(0.75, (".16,1.3 .08,.8 .08,.15 .28,-.04 .58,.22", "-.15,.92 .62,.95")),
    "u": LetterOutline(1.05, ("-.16,.8 0,1.03 .1,.82 .1,.15 .28,-.05 .62,.3", ".62,1 .62,.12 .74,-.03 .9,.18")),
}

# Letters are sampled uniformly from these strings, so a repeated letter is more frequent.
CONSONANTS = "bcddghllmmnnnpqrrssstt"
VOWELS = "aaeeiiiouu"


def parse_stroke(stroke: str) -> np.ndarray:
    """Parse a polyline.

    Args:
        stroke: Space-separated "x,y" points.

    Returns:
        The points, as float64 of shape `(N, 2)`.
    """
    return np.array([point.split(",") for point in stroke.split()], dtype=float)
