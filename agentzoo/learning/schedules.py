"""Values that change over a run."""


def linear(start: float, end: float, progress: float, fraction: float = 1.0) -> float:
    """From `start` to `end` over the first `fraction` of the run, and `end` from then on."""
    return end if progress >= fraction else start + (end - start) * progress / fraction
