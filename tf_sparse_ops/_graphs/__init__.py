"""Reads traced graphs: how far a model looks, and whether XLA can compile it."""
