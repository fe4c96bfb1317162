"""The entries, in a file for each domain."""
