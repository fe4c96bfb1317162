"""The `tso` console command, with a folder or a file for each subcommand."""
