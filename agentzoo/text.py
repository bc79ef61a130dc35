"""The text of a file that a person or a spreadsheet saved."""

from pathlib import Path

from agentzoo.errors import UsageError

#: Left to choose among all code pages, the library takes a table's few £ or − signs for Polish or Baltic letters.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_text(path: str | Path) -> str:
    """A file's text, without its byte-order mark and with its line ends as they are."""
    from charset_normalizer import from_path

    # Tables and settings are mostly symbols, which its usual threshold counts as noise.
    match = from_path(path, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise UsageError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252: save it as UTF-8.")
    return str(match)
