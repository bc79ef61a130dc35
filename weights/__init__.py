"""The shipped .h5 files, installed as the package `agentzoo_weights`."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent
