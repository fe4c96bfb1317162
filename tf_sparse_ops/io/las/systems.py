"""The coordinate system of a LAS file, which it states as WKT, as GeoTIFF's keys, or as both."""

import functools
import math
import struct

import numpy as np
import pyproj

from tf_sparse_ops.io.cloud_file import System
from tf_sparse_ops.io.las.layout import Layout

_WKT, _LIBLAS_WKT = ("LASF_Projection", 2112), ("liblas", 2112)
_KEYS, _NUMBERS = ("LASF_Projection", 34735), ("LASF_Projection", 34736)
_PREFERS_WKT = 0x10  # In the header's encoding.

# GeoTIFF's keys, and their values.
_MODEL, _GEOGRAPHIC, _PROJECTED, _UNIT, _UNIT_SIZE = 1024, 2048, 3072, 3076, 3077
_VERTICAL, _VERTICAL_UNIT = 4096, 4099
_OF_THE_PROJECTION = {3074, 3075, *range(3078, 3096)}
_IS_GEOGRAPHIC, _IS_GEOCENTRIC, _USER_DEFINED = 2, 3, 32767

_IN_DEGREES = "its positions are in degrees"
_FROM_THE_CENTRE = "its positions count from the Earth's centre, so z is not up"
_DOWNWARD = "its z is a depth, and not a height"
_WEB_MERCATOR, _EARTH_RADIUS = "Popular Visualisation Pseudo Mercator", 6_378_137

Keys = dict[int, float]


def system_of(layout: Layout) -> System | None:
    keys = _keys_of(layout)
    heights = _crs_of_code(keys.get(_VERTICAL))
    if heights is not None and _has_depths(heights):
        return System(heights.name, None, None, _DOWNWARD)
    try:
        of_text = _crs_of_text(_text_of(layout, _WKT))
        if of_text is None and not keys:
            of_text = _crs_of_text(_text_of(layout, _LIBLAS_WKT))
    except pyproj.exceptions.CRSError:
        unreadable = System("unknown", None, None, "its coordinate system cannot be read")
        return _system_of_keys(keys, layout) or unreadable
    of_keys = _system_of_keys(keys, layout)
    if of_text is None:
        return of_keys
    system = _system_of_crs(of_text, layout, None, _vertical_unit(keys))
    if layout.header["encoding"] & _PREFERS_WKT or of_keys is None or of_keys.metres is None:
        return system
    if system.metres is None or not math.isclose(system.metres[0], of_keys.metres[0], rel_tol=1e-3):
        return of_keys._replace(fault="its WKT and its GeoTIFF keys state different units")
    # Here the keys decide, but they often leave the height's unit to the text.
    vertical = _vertical_unit(keys) or _height_unit(of_text) or of_keys.metres[1]
    return of_keys._replace(
        projection=system.projection or of_keys.projection, metres=(of_keys.metres[0], vertical)
    )


def _text_of(layout: Layout, key: tuple[str, int]) -> str:
    data = b"".join(layout.data_of(key)[:1])
    return data.partition(b"\0")[0].decode(errors="replace").strip("'\" \r\n")


@functools.cache  # A survey's files all have the same one, and parsing it takes a while.
def _crs_of_text(text: str) -> pyproj.CRS | None:
    return pyproj.CRS.from_wkt(text) if text else None


@functools.cache
def _crs_of_code(code: float | None) -> pyproj.CRS | None:
    try:
        return pyproj.CRS.from_epsg(int(code)) if code and code != _USER_DEFINED else None
    except pyproj.exceptions.CRSError:
        return None


def _keys_of(layout: Layout) -> Keys:
    """Those whose value is one number."""
    directory, numbers = (b"".join(layout.data_of(key)[:1]) for key in (_KEYS, _NUMBERS))
    keys: Keys = {}
    for key, place, _, value in struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8]):
        if place == 0 and key:
            keys[key] = value
        elif place == _NUMBERS[1] and 8 * value + 8 <= len(numbers):
            [keys[key]] = struct.unpack_from("<d", numbers, 8 * value)
    return keys


@functools.cache
def _metres_by_code() -> dict[float | None, float]:
    units = pyproj.database.get_units_map("EPSG", "linear").values()
    return {int(unit.code): unit.conv_factor for unit in units}


def _vertical_unit(keys: Keys) -> float | None:
    crs = _crs_of_code(keys.get(_VERTICAL))
    of_crs = _height_unit(crs) if crs is not None and crs.is_vertical else None
    return _metres_by_code().get(keys.get(_VERTICAL_UNIT), of_crs)


def _height_unit(crs: pyproj.CRS) -> float | None:
    return next((a.unit_conversion_factor for a in crs.axis_info if a.direction == "up"), None)


def _has_depths(crs: pyproj.CRS) -> bool:
    return any(axis.direction == "down" for axis in crs.axis_info)


def _system_of_keys(keys: Keys, layout: Layout) -> System | None:
    """A key for the unit overrules the system's own: files in feet often name one in metres."""
    unit = _metres_by_code().get(keys.get(_UNIT), keys.get(_UNIT_SIZE))
    crs = _crs_of_code(keys.get(_PROJECTED))
    if crs is not None:
        return _system_of_crs(crs, layout, unit, _vertical_unit(keys))
    projection = tuple(sorted(item for item in keys.items() if item[0] in _OF_THE_PROJECTION))
    if keys.get(_MODEL) == _IS_GEOCENTRIC:
        return System("geocentric", None, None, _FROM_THE_CENTRE)
    is_only_geographic = _GEOGRAPHIC in keys and not {_MODEL, _PROJECTED, _UNIT} & keys.keys()
    if (keys.get(_MODEL) == _IS_GEOGRAPHIC and not projection) or is_only_geographic:
        return System("geographic", None, None, _IN_DEGREES)
    vertical = _vertical_unit(keys)
    if unit is None and vertical is None:
        return System("its own projection", projection, None) if projection else None
    # A file that states only the unit of its heights is taken to have it on all axes.
    horizontal = unit or vertical or 1.0
    return System("its own projection", projection or None, (horizontal, vertical or horizontal))


def _system_of_crs(
    crs: pyproj.CRS, layout: Layout, unit: float | None, vertical: float | None
) -> System:
    flat = crs
    while flat.is_bound or flat.is_compound:
        flat = flat.source_crs if flat.is_bound else flat.sub_crs_list[0]  # type: ignore[assignment]
    if flat.is_geographic or flat.is_geocentric:
        return System(crs.name, None, None, _IN_DEGREES if flat.is_geographic else _FROM_THE_CENTRE)
    if _has_depths(crs):
        return System(crs.name, None, None, _DOWNWARD)
    unit = unit or flat.axis_info[0].unit_conversion_factor
    vertical = _height_unit(crs) or vertical or unit
    operation = flat.coordinate_operation
    if operation is None or flat.ellipsoid is None:  # A site's own system says nothing of where.
        return System(crs.name, None, (unit, vertical))
    # Names and datums are left out. One system has many names, and datums on one ellipsoid are a
    # metre or two apart.
    values = sorted(
        (p.code, f"{float(p.value) * p.unit_conversion_factor:.6g}") for p in operation.params
    )
    projection = (operation.method_name, round(flat.ellipsoid.semi_major_metre), *values)
    if operation.method_name == _WEB_MERCATOR:
        # Its metres are true only at the equator. Whole degrees let nearby files share a factor.
        northing = np.mean(layout.header["bounds"][2:4])
        latitude = round(math.degrees(math.atan(math.sinh(northing / _EARTH_RADIUS))))
        projection, unit = (*projection, latitude), unit * math.cos(math.radians(latitude))
    return System(crs.name, projection, (unit, vertical))
