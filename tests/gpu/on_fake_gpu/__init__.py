"""Tests that need the fake GPUs. pytest finds them only in a process that has those."""
