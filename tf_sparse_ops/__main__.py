"""`python -m tf_sparse_ops` is the `tso` command."""

import sys

from tf_sparse_ops.command.main import main

if __name__ == "__main__":
    sys.exit(main())
