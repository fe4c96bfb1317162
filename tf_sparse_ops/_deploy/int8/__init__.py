"""Turns a trained model into one whose convolutions multiply int8."""
