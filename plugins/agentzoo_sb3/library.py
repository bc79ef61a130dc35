"""Importing PyTorch and Stable-Baselines3 so that they get along with the rest."""

import contextlib
import io
import sys
import types

# SB3 imports TensorBoard where there is one, which would import TensorFlow unless it finds this marker.
if "tensorflow" not in sys.modules:
    sys.modules.setdefault("tensorboard.compat.notf", types.ModuleType("notf"))
# It also imports legacy gym where there is one, which prints a notice.
with contextlib.redirect_stderr(io.StringIO()):
    import stable_baselines3 as sb3
    import torch

__all__ = ["sb3", "torch"]
