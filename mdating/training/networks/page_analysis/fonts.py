"""Fonts, and the scripts that each covers."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from matplotlib.ft2font import FT2Font

from mdating.errors import MdatingError
from mdating.ink.page_analysis.network import OTHER_SCRIPT, SCRIPTS

#: The letters of each named script, repeated in rough proportion to their frequency.
_LETTERS_BY_SCRIPT = {
    "Latin": "eeeeeeeiiiiiaaaaatttttuuuussssnnnnrrrroooommmccclllddppbqgfhhvxywk",
    "Greek": "αααααοοοοοεεεειιιιττττννννσσςςυυυρρηηκκππμμλλωωδγθχφβξζψ",
    "Hebrew": "ייייוווווהההההללללאאאארררבבבממתתתשששננםםעעדדככחחקפןצסגטזך",
    "Arabic": "ااااااللللليييمممووونننههرررببتتععففقكدسحجةذخصشطثضزغ",
}
#: First words of Unicode names whose letters are variants of Latin or Greek ones.
_EXCLUDED_SCRIPTS = {"Mathematical", "Modifier", "Fullwidth", "Double-Struck", "Script"}
_FONT_SUFFIXES = {".otf", ".ttc", ".ttf"}
# For a script of the class "other", a font needs more letters than the minimum, and at most the maximum are used.
_MIN_LETTER_COUNT = 20
_MAX_LETTER_COUNT = 50


@dataclass(frozen=True)
class FontFace:
    """A font, restricted to one script.

    Attributes:
        path: The font file.
        script: The script's name: the first word of its letters' Unicode names, such as "Latin" or "Armenian".
        letters: The letters to sample words from. Frequent ones are repeated.
        characters: All characters of the font.
        is_scrambled: Whether each letter is flipped or rotated, which makes an invented script.
    """

    path: Path
    script: str
    letters: str
    characters: frozenset[str]
    is_scrambled: bool = False

    @property
    def script_class(self) -> str:
        """The member of `SCRIPTS` that the script belongs to."""
        if self.is_scrambled or self.script not in SCRIPTS:
            return OTHER_SCRIPT
        return self.script


def list_font_faces(font_paths: Iterable[Path]) -> list[FontFace]:
    """List each font once for every script that it covers.

    Args:
        font_paths: TrueType or OpenType files, or directories to search for them.

    Returns:
        The faces, in the order of `font_paths`.

    Raises:
        MdatingError: If a file is not a readable font.
    """
    faces = []
    for path in _find_font_files(font_paths):
        try:
            code_points = FT2Font(str(path)).get_charmap()
        except (OSError, RuntimeError) as error:
            raise MdatingError(f"Cannot read the font {path}: {error}.") from error
        characters = "".join(map(chr, code_points))
        character_set = frozenset(characters)
        for script, letters in _LETTERS_BY_SCRIPT.items():
            if character_set.issuperset(letters):
                faces.append(FontFace(path, script, letters, character_set))
        for script, letters in _group_letters_by_script(characters).items():
            is_other_script = script not in _LETTERS_BY_SCRIPT and script not in _EXCLUDED_SCRIPTS
            if is_other_script and len(letters) > _MIN_LETTER_COUNT:
                faces.append(FontFace(path, script, letters[:_MAX_LETTER_COUNT], character_set))
    return faces


def _find_font_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            yield from sorted(file for file in path.rglob("*") if file.suffix.lower() in _FONT_SUFFIXES)
        else:
            yield path


def _group_letters_by_script(characters: str) -> dict[str, str]:
    letters_by_script = defaultdict[str, str](str)
    for letter in dict.fromkeys(filter(str.isalpha, characters.lower())):
        if letter not in characters:
            continue
        unicode_name = unicodedata.name(letter, "?")
        script = unicode_name.split()[0].title()
        letters_by_script[script] += letter
    return letters_by_script
