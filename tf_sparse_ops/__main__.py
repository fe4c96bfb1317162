"""`python -m tf_sparse_ops` is the `tso` command."""

import sys

from tf_sparse_ops._command.main import main

if __name__ == "__main__":
    sys.exit(main())
