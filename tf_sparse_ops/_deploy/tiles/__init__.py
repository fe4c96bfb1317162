"""Runs a model on a large cloud in pieces, with the result that it gives the whole."""
