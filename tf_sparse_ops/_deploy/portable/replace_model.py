"""Replaces a SavedModel only with a whole one."""

import contextlib
import uuid
from collections.abc import Iterator

import tensorflow as tf

gfile = tf.io.gfile  # As `model.export` does, this takes remote paths too.

_GRAPH = tf.saved_model.SAVED_MODEL_FILENAME_PB


@contextlib.contextmanager
def replacing_model(folder: str) -> Iterator[str]:
    """Yields a path to write a SavedModel to, and then moves that model into `folder`.

    Only files that the new model has too are replaced, as with `model.export`. The others may be
    the user's, even in a folder such as `assets`.

    After any exception, `folder` is as it was. The work is done inside it, since it may be a mount
    point, a link or the current folder, none of which can be swapped for another.
    """
    existed = gfile.exists(folder)
    work = gfile.join(folder, f".export-{uuid.uuid4().hex}")
    new, old = gfile.join(work, "new"), gfile.join(work, "old")
    try:
        gfile.makedirs(old)
        yield new
        _move_all(_moves(new, folder, old))
    except BaseException:
        # If even moving back has failed, `old` has the only copy of some part.
        if not gfile.exists(old) or not gfile.listdir(old):
            with contextlib.suppress(tf.errors.NotFoundError):
                gfile.rmtree(work if existed else folder)
        raise
    gfile.rmtree(work)


def _moves(new: str, folder: str, old: str) -> list[tuple[str, str]]:
    """The moves that set aside in `old` whatever `new` replaces, and then put `new` in `folder`."""
    # The graph leaves first and arrives last, so it is never found beside another model's weights.
    parts = sorted(_parts(new, folder), key=lambda part: part != _GRAPH)
    leaving = [
        (gfile.join(folder, part), gfile.join(old, str(index)))
        for index, part in enumerate(parts)
        if gfile.exists(gfile.join(folder, part))
    ]
    arriving = [(gfile.join(new, part), gfile.join(folder, part)) for part in reversed(parts)]
    return leaving + arriving


def _parts(new: str, folder: str) -> Iterator[str]:
    """The relative path of each file in `new`, or of its whole subfolder if `folder` lacks that."""
    for name in gfile.listdir(new):
        inside_new, inside_folder = gfile.join(new, name), gfile.join(folder, name)
        if gfile.isdir(inside_new) and gfile.isdir(inside_folder):
            for part in _parts(inside_new, inside_folder):
                yield gfile.join(name, part)
        else:
            yield name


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
