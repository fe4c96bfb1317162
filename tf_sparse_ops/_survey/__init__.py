"""The work behind `tso train` and `tso predict`: files of any size in, classes out."""
