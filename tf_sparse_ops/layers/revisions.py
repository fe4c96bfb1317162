"""Counts the changes to layers that a function traced before them does not see.

Loading weights can trade a kernel for an int8 one, or set a norm's epsilon. A layer does not know
which models hold it, so each model compares this count before it reuses one of Keras's steps.
"""

_count = 0


def note_one() -> None:
    global _count
    _count += 1


def count() -> int:
    return _count
