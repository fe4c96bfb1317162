"""Remembers which files in a folder `tso predict` wrote, and from what.

The ledger is a hidden file there, with a line of JSON for each file that was ever written. A line
is added before its file is moved into place, so a crash between the two loses nothing.
"""

import contextlib
import functools
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

_NAME = ".tso-outputs.jsonl"


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._file = folder / _NAME
        self._origins: dict[tuple[str, str], set[str]] = {}  # By a file's name and digest.
        # Of each input, so that it need not be read again.
        self._bounds: dict[str, np.ndarray] = {}
        self._present_digest = functools.cache(digest_of_file)
        for line in self._file.read_bytes().splitlines() if self._file.exists() else ():
            with contextlib.suppress(ValueError):  # A full disk may have cut a line short.
                entry = json.loads(line)
                self._origins.setdefault((entry["name"], entry["sha256"]), set()).add(entry["from"])
                self._bounds[entry["input"]] = np.array(entry["bounds"], float)

    def is_foreign(self, path: Path) -> bool:
        """Whether something lies there that we did not write, or that has been changed since."""
        return os.path.lexists(path) and not self.origins_of(path)

    def origins_of(self, path: Path) -> set[str]:
        """The digests of all that is known to give the file which lies there."""
        if not path.is_file():
            return set()
        return self._origins.get((path.name, self._present_digest(path)), set())

    def bounds_of(self, input_digest: str) -> np.ndarray | None:
        return self._bounds.get(input_digest)

    def add(
        self, path: Path, digest: str, origin: str, input_digest: str, bounds: np.ndarray
    ) -> None:
        entry = {"name": path.name, "sha256": digest, "from": origin, "input": input_digest}
        entry["bounds"] = np.where(np.isnan(bounds), None, bounds).tolist()  # type: ignore[call-overload]
        with self._file.open("a") as file:
            file.write(f"\n{json.dumps(entry)}")
        self._origins.setdefault((path.name, digest), set()).add(origin)

    def look_again(self) -> None:
        """Files may have been changed since they were last looked at."""
        self._present_digest.cache_clear()
