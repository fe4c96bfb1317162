"""Tests that need the simulated GPUs. pytest finds them only in a process that has those."""
