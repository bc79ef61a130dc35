"""A run: its budget, evaluation, checkpoints and logs."""
