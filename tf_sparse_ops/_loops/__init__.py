"""Makes Keras's `fit`, `evaluate` and `predict` right for point clouds. Start at `hooks.py`."""
