"""What a process from `helpers.run_forked` does first.

It is not among the helpers because importing those loads the package, which the program may need
to do without, or to do under its own environment.
"""

import gc
import os
import runpy
import sys
import tempfile
from pathlib import Path


def main(arguments, cwd, environment, scratch):
    """Acts as `python *arguments`, for a script, `-m` or `-c`. The output goes to `scratch`."""
    gc.freeze()  # Collecting TensorFlow's objects would copy every page that holds one.
    for name, stream in (("stdout", sys.stdout), ("stderr", sys.stderr)):
        with Path(scratch, name).open("w") as file:
            os.dup2(file.fileno(), stream.fileno())
    tempfile.tempdir = scratch  # A forked process skips the exit hooks that remove such files.
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)

    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        sys.path.insert(0, os.getcwd())
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        sys.path.insert(0, os.getcwd())
        exec(arguments[1], {"__name__": "__main__"})
    else:
        sys.argv = arguments
        sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
        runpy.run_path(arguments[0], run_name="__main__")
