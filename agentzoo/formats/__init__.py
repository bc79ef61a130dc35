"""Files as plain data: Keras models, checkpoints, statistics and settings. Nothing here computes."""
