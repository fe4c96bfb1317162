"""`tso check`, which tests the installed ops on this machine. Start reading at `main.py`."""
