"""Finds the cards that NVIDIA's driver has and TensorFlow does not list."""

import os
import subprocess
from typing import NamedTuple

import tensorflow as tf

_QUERY = ["nvidia-smi", "--query-gpu=uuid,name", "--format=csv,noheader"]
_TIMEOUT_SECONDS = 60


class Card(NamedTuple):
    uuid: str
    name: str


def why_cards_are_missing() -> str | None:
    """The cause and its remedy, or `None` if TensorFlow lists every card that it may use."""
    cards = _drivers_cards()
    expected, found = _count_visible(cards), len(tf.config.list_physical_devices("GPU"))
    if found >= expected:
        return None
    names = ", ".join(sorted({card.name for card in cards}))
    counts = f"The driver has {expected} for this process ({names}), but TensorFlow lists {found}."
    major, minor = tf.__version__.split(".")[:2]
    install = f'`pip install "tensorflow[and-cuda]=={major}.{minor}.*"`'
    if tf.test.is_built_with_cuda():
        return f"{counts} Its CUDA libraries are probably missing. Run {install}."
    return (
        f"{counts} This TensorFlow was built without CUDA. Uninstall it, run {install}, and "
        "install this package again."
    )


def _drivers_cards() -> list[Card]:
    """None if there is no driver, or it does not answer."""
    try:
        listed = subprocess.run(
            _QUERY, capture_output=True, text=True, check=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [line.split(", ", 1) for line in listed.stdout.splitlines()]
    return [Card(*row) for row in rows if len(row) == 2]


def _count_visible(cards: list[Card]) -> int:
    """`nvidia-smi` ignores CUDA_VISIBLE_DEVICES. CUDA reads it up to the first unknown entry."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None or not cards:
        return len(cards)
    chosen = set()
    for entry in map(str.strip, setting.split(",")):
        if entry.startswith("MIG-"):  # A part of a card. CUDA may show a process only one.
            return 1
        matches = [
            card
            for number, card in enumerate(cards)
            if entry == str(number) or (entry.startswith("GPU-") and card.uuid.startswith(entry))
        ]
        if len(matches) != 1:
            break
        chosen.add(matches[0])
    return len(chosen)
