from typing import Any


class Result(dict[str, Any]):
    """What `--json` prints. Entries can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None
