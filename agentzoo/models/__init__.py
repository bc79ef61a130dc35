"""Keras model files, read, written and run with NumPy and h5py alone."""

from agentzoo.models.network import Network
from agentzoo.models.opening import load_network
from agentzoo.models.writing import write_model

__all__ = ["Network", "load_network", "write_model"]
