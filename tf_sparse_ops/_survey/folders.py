"""Finds the files that a command is given, and lends it a folder to work in."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from tf_sparse_ops._survey.sources import listed
from tf_sparse_ops.io.files import FORMATS

_WORK_PREFIX = ".tso-work-"
_SUFFIXES_BESIDE_LAS = (".wdp", ".wdz", ".lax")  # Waveforms, and an index.


def list_files(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the clouds in it. Each file comes once, in the order of their names."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            visible = sorted(file for file in path.iterdir() if not file.name.startswith("."))
            found = [f for f in visible if f.suffix.lower() in FORMATS and not f.is_dir()]
            _print_passed_over(path, sorted(set(visible) - set(found)))
        if not found:
            raise ValueError(f"{path} has no file that ends in {', '.join(FORMATS)}.")
        for file in found:
            files.setdefault(file.resolve(), file.absolute())
    return sorted(files.values(), key=lambda file: (file.name, file))


def _print_passed_over(folder: Path, others: Iterable[Path]) -> None:
    """Any of them may be a cloud in a format that we cannot read."""
    by_kind: dict[str, list[Path]] = {}
    for other in others:
        kind = "folders" if other.is_dir() else f"{other.suffix.lower() or 'other'} files"
        if other.suffix.lower() not in _SUFFIXES_BESIDE_LAS:
            by_kind.setdefault(kind, []).append(other)
    for kind, paths in by_kind.items():
        print(f"Not reading the {kind} in {folder}: {listed(paths)}")


@contextlib.contextmanager
def work_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder, which is removed afterwards. So is any that a killed run has left."""
    parent.mkdir(parents=True, exist_ok=True)
    for lock in parent.glob(f"{_WORK_PREFIX}*/lock"):
        with contextlib.suppress(OSError), lock.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # It fails while that run lives.
            shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(
            prefix=_WORK_PREFIX, dir=parent.absolute(), ignore_cleanup_errors=True
        ) as folder,
        Path(folder, "lock").open("w") as file,
    ):
        fcntl.flock(file, fcntl.LOCK_EX)
        os.chmod(folder, parent.stat().st_mode)  # A cluster's workers may be other users.
        yield Path(folder)


def new_folder_in(work: Path) -> Path:
    """Whoever may use the work folder may use this one too."""
    folder = Path(tempfile.mkdtemp(dir=work))
    folder.chmod(work.stat().st_mode)
    return folder
