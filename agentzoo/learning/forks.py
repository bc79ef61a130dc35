"""Neither TensorFlow nor JAX survives a fork once it has run: its threads are gone, and a call would never end."""

import os

from agentzoo.errors import ZooError

_user: int | None = None


def is_forked() -> bool:
    return _user not in (None, os.getpid())


def claim_backend() -> None:
    """Call this before each use of the backend."""
    global _user
    if is_forked():
        raise ZooError(
            "This process is a fork of one that has trained, which TensorFlow and JAX do not survive. "
            'Start it with multiprocessing.get_context("spawn").'
        )
    _user = os.getpid()
