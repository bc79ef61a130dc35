"""Presets and weights for Gymnasium's classic-control, Box2D and tabular tasks."""
