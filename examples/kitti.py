"""Reads labelled sweeps in the layout of KITTI's object benchmark."""

from pathlib import Path

import numpy as np

import tf_sparse_ops as tso

CLASSES = ("Car", "Pedestrian", "Cyclist")
# It is no mistake to take one of these for the class that it looks like.
LOOKALIKES = ("Van", "Person_sitting", "Person")
OTHERS = ("Truck", "Tram", "Misc", "DontCare")
MIN_POINTS = 10  # An object with fewer is ignored.

Scene = dict[str, np.ndarray]


def read_folder(folder: Path) -> list[Scene]:
    """The folder holds velodyne/, label_2/ and calib/, each with a file for every frame."""
    sweeps = sorted((folder / "velodyne").glob("*.bin"))
    if not sweeps:
        raise ValueError(f"{folder} has no velodyne/*.bin")
    return [read_frame(folder, sweep.stem) for sweep in sweeps]


def read_frame(folder: Path, frame: str) -> Scene:
    """Only the camera's view is labelled, so the rest of the sweep is left out."""
    sweep = read_sweep(folder / "velodyne" / f"{frame}.bin")
    sweep = sweep[np.isfinite(sweep).all(1) & (np.abs(sweep[:, 1]) < 0.84 * sweep[:, 0])]
    names, labels = read_labels(folder / "label_2" / f"{frame}.txt")
    boxes = tso.box_forms.from_kitti(labels, *read_calibration(folder / "calib" / f"{frame}.txt"))
    classes = [CLASSES.index(name) if name in CLASSES else -1 for name in names]
    return labelled_scene(sweep, boxes, np.array(classes, np.int32))


def labelled_scene(sweep: np.ndarray, boxes: np.ndarray, classes: np.ndarray) -> Scene:
    """From rows of x, y, z and reflectance. Boxes of class -1, or with few points, are ignored."""
    owner = tso.points_in_boxes(sweep[:, :3], boxes).numpy()
    counts = np.bincount(owner[owner >= 0], minlength=len(boxes))
    return {
        "points": sweep[:, :3].astype(np.float32),
        "features": sweep[:, 3:].astype(np.float32),
        "boxes": boxes.astype(np.float32),
        "classes": classes.astype(np.int32),
        "ignored": (classes < 0) | (counts < MIN_POINTS),
    }


def read_sweep(path: Path) -> np.ndarray:
    if path.stat().st_size % 16:
        raise ValueError(f"{path} must hold four float32 numbers for each point, but ends midway")
    return np.fromfile(path, "<f4").reshape(-1, 4)


def read_labels(path: Path) -> tuple[list[str], list[np.ndarray]]:
    """The name and the seven numbers of each object that is to be found or ignored."""
    names, labels = [], []
    for where, (name, *fields) in _lines(path):
        if name not in (*CLASSES, *LOOKALIKES, *OTHERS):
            raise ValueError(f"{where} starts with {name!r}, which no list in kitti.py has")
        numbers = _numbers(where, fields, (14, 15))  # A result's line ends with a score.
        if name not in OTHERS:
            names.append(name)
            labels.append(numbers[7:14])
    return names, labels


def read_calibration(path: Path) -> list[np.ndarray]:
    lines = {name.rstrip(":"): (where, fields) for where, (name, *fields) in _lines(path)}
    matrices = []
    for name, count in (("R0_rect", 9), ("Tr_velo_to_cam", 12)):
        if name not in lines:
            raise ValueError(f"{path} has no line for {name}")
        matrices.append(_numbers(*lines[name], (count,)))
    return matrices


def _lines(path: Path) -> list[tuple[str, list[str]]]:
    """Each line that is not blank: how to name it in a message, and its fields."""
    lines = enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1)
    return [(f"{path}, line {number},", line.split()) for number, line in lines if line.strip()]


def _numbers(where: str, fields: list[str], counts: tuple[int, ...]) -> np.ndarray:
    try:
        numbers = np.array(fields, np.float64)
    except ValueError as error:
        raise ValueError(f"{where} must have numbers after its name: {error}") from None
    if len(numbers) not in counts or not np.isfinite(numbers).all():
        raise ValueError(f"{where} must have {counts[0]} finite numbers after its name")
    return numbers
