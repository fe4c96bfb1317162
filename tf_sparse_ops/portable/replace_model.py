"""Replaces a SavedModel only with a whole one."""

import contextlib
import uuid
from collections.abc import Iterator

import tensorflow as tf

gfile = tf.io.gfile  # As `model.export` does, this takes remote paths too.

# What a SavedModel is made of. Other files in its folder are the user's, and are left alone. The
# graph leaves first and arrives last, so that it is never found beside another model's weights.
_PARTS = (tf.saved_model.SAVED_MODEL_FILENAME_PB, "fingerprint.pb", "variables", "assets", "debug")


@contextlib.contextmanager
def replacing_model(folder: str) -> Iterator[str]:
    """Yields a path to write a SavedModel to, and then moves that model into `folder`.

    After any exception, `folder` is as it was. The work is done inside it, since it may be a mount
    point, a link or the current folder, none of which can be swapped for another.
    """
    existed = gfile.exists(folder)
    work = gfile.join(folder, f".export-{uuid.uuid4().hex}")
    new, old = gfile.join(work, "new"), gfile.join(work, "old")
    try:
        gfile.makedirs(old)
        yield new
        _move_all([*_moves(folder, old), *reversed(_moves(new, folder))])
    except BaseException:
        # If even moving back has failed, `old` has the only copy of some part.
        if not gfile.exists(old) or not gfile.listdir(old):
            with contextlib.suppress(tf.errors.NotFoundError):
                gfile.rmtree(work if existed else folder)
        raise
    gfile.rmtree(work)


def _moves(source: str, destination: str) -> list[tuple[str, str]]:
    pairs = [(gfile.join(source, part), gfile.join(destination, part)) for part in _PARTS]
    return [pair for pair in pairs if gfile.exists(pair[0])]


def _move_all(moves: list[tuple[str, str]]) -> None:
    """Makes every move, or takes back those that were made."""
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))
            gfile.rename(source, destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not gfile.exists(source):
                gfile.rename(destination, source)
        raise
