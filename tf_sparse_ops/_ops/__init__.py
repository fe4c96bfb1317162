"""Functions on tensors and grids, and their gradients."""
