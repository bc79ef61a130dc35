"""Playing episodes and training runs."""
