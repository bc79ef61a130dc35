"""Output for terminals and pipes that lack most of Unicode, such as Windows-1252 and ASCII ones."""

import codecs
import io
import sys
import unicodedata

STAND_INS = {
    **{"±": "+/-", "−": "-", "–": "-", "—": "--", "×": "x", "·": ".", "…": "...", "°": " deg", "²": "^2"},
    **{"‘": "'", "’": "'", "“": '"', "”": '"', "≤": "<=", "≥": ">=", "→": "->", "█": "#", "▓": "o"},
}


def spell_out_missing_characters() -> None:
    """From now on, standard output and error write what they cannot encode in ASCII."""
    codecs.register_error(__name__, _replace)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=__name__)


def _replace(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(map(_stand_in, error.object[error.start : error.end])), error.end


def _stand_in(character: str) -> str:
    name = unicodedata.name(character, "")
    if name.startswith("GREEK SMALL LETTER"):
        return name.split()[-1].lower().replace("lamda", "lambda")
    return STAND_INS.get(character) or character.encode("ascii", "backslashreplace").decode()
