"""Stable-Baselines3 as agents. PyTorch is imported only once one of them plays or learns."""
