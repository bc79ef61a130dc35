"""Seeds of the episodes that shape or choose a model.

They lie above those that people type, apart from each other, and within a C int, as some simulators need.
"""

from typing import Any

#: The first seed of a trial between readings of a file.
TRIAL_SEEDS = 1 << 28


def evaluation_seeds(numbers: Any) -> Any:
    return (1 << 29) + numbers % (1 << 29)


def training_seeds(numbers: Any) -> Any:
    return (1 << 30) + numbers % (1 << 30)
