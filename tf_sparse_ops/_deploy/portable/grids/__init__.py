"""Sparse grids: convolution, pooling, normalization and the rest."""
