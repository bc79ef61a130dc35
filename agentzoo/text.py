"""The text of a file that a person or a spreadsheet saved."""

from pathlib import Path

from agentzoo.errors import UsageError

#: Left to choose among all code pages, the library takes a table's few £ or − signs for Polish or Baltic letters.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: str | Path) -> str:
    """A file's text, without its byte-order mark and with its line ends as they are."""
    from charset_normalizer import from_path

    # Sampling one character turns off its scoring of prose, by which tables in valid UTF-8 can lose to Windows-1252.
    match = from_path(
        path, cp_isolation=ENCODINGS, steps=1, chunk_size=1, threshold=100, preemptive_behaviour=False
    ).best()
    if match is None:
        raise UsageError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252: save it as UTF-8.")
    return str(match)
