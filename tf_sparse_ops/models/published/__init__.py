"""Published networks, exactly as their authors' code has them, so that their weights load."""
