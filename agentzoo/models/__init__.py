"""A Keras network as data: its layers, run by NumPy, its encoders, and its files."""

from agentzoo.models.files import load_network, write_model
from agentzoo.models.keras_config import from_state, to_state
from agentzoo.models.network import Network

__all__ = ["Network", "from_state", "load_network", "to_state", "write_model"]
