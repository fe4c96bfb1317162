"""The work behind `tso check`, which `_command/check.py` puts in order."""
