"""Code that may run under another Python, 3.7 or later, with no agentzoo in it. These files import no sibling.

Each module has a `Simulator` with `spaces()`, `reset(seed)`, `step(action)`, `render()` and `close()`.
Spaces are described as lists that start with the name of Gymnasium's class.
"""
