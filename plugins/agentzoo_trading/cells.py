"""A price file's columns of text as numbers.

A column is rewritten as one string with a line for each cell: one regular expression over that is many times
faster than one for each cell.
"""

import re
import unicodedata

import numpy as np
import pandas as pd

from agentzoo import UsageError

_DECORATION = re.compile(
    r"(?:\b[A-Z]{1,2})?\$|[€£¥₹₩₽₿\ufffd'’ \u00a0\u202f\t]|(?<![A-Za-z])(?:[A-Z]{3,4}|zł|kr|Rs\.?)(?![A-Za-z])"
)


def joined(cells: np.ndarray) -> str:
    text = "\n".join(cells)
    return text if text.count("\n") == len(cells) - 1 else "\n".join(cell.replace("\n", " ") for cell in cells)


def _marks_decimals(mark: str, other: str, text: str) -> bool:
    """Whether some number can only be read with `mark` as its decimal sign."""
    mark, other = re.escape(mark), re.escape(other)
    grouped = rf"\d{{2,3}}{mark}\d{{3}}|\d{{3}}(?!\d)"  # the first form is Indian grouping
    return bool(
        re.search(rf"{mark}(?:(?!{grouped})\d|(?<=\d{{4}}.)|(?<=^0.)|(?<={other}\d{{3}}.))", text, re.MULTILINE)
    )


def read_numbers(columns: dict[str, np.ndarray], separator: str, decimal: str | None) -> dict[str, np.ndarray]:
    """NaN where a cell holds no number. All the columns share one decimal sign."""
    texts = {name: unicodedata.normalize("NFKC", joined(cells)) for name, cells in columns.items()}
    for name, text in texts.items():
        if re.search(r"[^\d.,\n]", text):
            texts[name] = re.sub(r"\(([\d.,]+)\)", r"-\1", _DECORATION.sub("", text).replace("−", "-"))
    if decimal is None:
        everything = "\n".join(texts.values())
        point, comma = _marks_decimals(".", ",", everything), _marks_decimals(",", ".", everything)
        if point and comma:
            raise UsageError("some prices have a decimal point and others a decimal comma")
        # Between commas, a point is a decimal point.
        marks = "," if separator == "," else ".,"
        # A mark groups thousands if a number has two, or if 1,000 stands next to a plain 999.
        grouping = re.search(
            r"\d([.,])\d{2,3}\1\d|^[5-9]\d\d\n1([.,])\d{3}$|^1([.,])\d{3}\n[5-9]\d\d$", everything, re.M
        )
        if not (point or comma) and grouping:
            comma = "." in grouping[0]
        elif not (point or comma) and (unclear := re.search(rf"\d+[{marks}]\d+", everything)):
            raise UsageError(
                f"{unclear[0]} may have a thousands separator or a decimal sign: "
                "name the decimal sign with --env-arg decimal=. or --env-arg decimal=,"
            )
        decimal = "," if comma else "."
    thousands = "," if decimal == "." else "."
    misplaced = rf"^.*(?:\d\{thousands}(?!(?:\d\d\{thousands})*\d{{3}}(?!\d))\d|\{decimal}\d+\{thousands}\d).*$"
    for text in texts.values():
        if thousands in text and (found := re.search(misplaced, text, re.MULTILINE)):
            raise UsageError(f"{found[0][:40]} is no number if the decimal sign is {decimal!r}")
    return {name: floats(text.replace(thousands, "").replace(decimal, ".")) for name, text in texts.items()}


def floats(text: str) -> np.ndarray:
    return np.asarray(pd.to_numeric(np.array(text.split("\n"), object), errors="coerce"), float)
