"""Keras model files, read, written and run with NumPy and h5py alone."""

from agentzoo.models.network import Network
from agentzoo.models.opening import load_network
from agentzoo.models.writing import from_state, to_state, write_model

__all__ = ["Network", "from_state", "load_network", "to_state", "write_model"]
