"""Between a cloud's arrays and laspy's records of points."""

from typing import Any

import laspy
import numpy as np

from tf_sparse_ops.io.records import Cloud, are_same, lower_names


def field_names(point_format: laspy.PointFormat) -> dict[str, str]:
    """From a field's name in a cloud to that in the records, for all but the position."""
    return lower_names(list(point_format.dimension_names)[3:])


def points_of(records: Any) -> np.ndarray:
    return np.stack([records.x, records.y, records.z], 1)


def cloud_of(records: Any) -> Cloud:
    names = field_names(records.point_format)
    return {"points": points_of(records), **{k: np.array(records[n]) for k, n in names.items()}}


def set_points(records: Any, points: np.ndarray) -> bool:
    """Returns whether any has moved."""
    steps = np.round((points - records.offsets) / records.scales)
    unfit = ~np.all(np.abs(steps) < 2**31, 1)
    if unfit.any():
        raise ValueError(
            f"a point must be finite and within 2^31 steps of {records.scales} from "
            f"{records.offsets}, but one is {points[unfit][0]}."
        )
    has_moved = not np.array_equal([records.X, records.Y, records.Z], steps.T)
    records.X, records.Y, records.Z = steps.T
    return has_moved


def set_field(records: Any, name: str, values: np.ndarray) -> bool:
    """Returns whether any value has changed."""
    field, old = records.point_format.dimension_by_name(name), np.asarray(records[name])
    if old.shape != values.shape:
        raise ValueError(f"`{name}` must have shape {old.shape}, but has {values.shape}.")
    if are_same(old, values).all():
        return False
    if field.kind != laspy.DimensionKind.FloatingPoint and not field.is_scaled:
        unfit = ~((values >= field.min) & (values <= field.max) & (np.floor(values) == values))
        if unfit.any():
            raise ValueError(
                f"in point format {records.point_format.id}, `{name}` holds whole numbers from "
                f"{field.min} to {field.max}, and not {values[unfit][0]}."
            )
        values = values.astype(old.dtype)
    records[name] = values
    return True
