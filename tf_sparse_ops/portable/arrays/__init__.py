"""Plain dense tensors."""
