"""Writes LAS files with laspy, and reads their parts, with no code of the package."""

import struct

import laspy
import numpy as np
import pyproj


def write_las(path, cloud, crs=None, version="1.4", point_format=6, scale=0.01, records=()):
    header = laspy.LasHeader(version=version, point_format=point_format)
    points = np.asarray(cloud["points"], np.float64)
    header.scales, header.offsets = np.full(3, scale), np.floor(points.min(0))
    if crs is not None:
        header.add_crs(pyproj.CRS(crs))
    header.vlrs.extend(records)
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    for name in cloud.keys() - {"points"}:
        las[name] = cloud[name]
    las.write(path)
    return path


def geo_keys(**values):
    """A record of GeoTIFF's keys, from arguments such as `k3076=9002`."""
    rows = [(1, 1, 0, len(values)), *((int(key[1:]), 0, 1, v) for key, v in values.items())]
    return laspy.VLR("LASF_Projection", 34735, "", np.array(rows, "<u2").tobytes())


def patch(path, place, form, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(form, data, place, *values)
    path.write_bytes(data)


def parts_of(path):
    """The bytes of the header, of each record before the points, and of each one after them."""
    data = path.read_bytes()
    size, _, count = struct.unpack_from("<HII", data, 94)
    records, place = [], size
    for _ in range(count):
        end = place + 54 + struct.unpack_from("<H", data, place + 20)[0]
        records.append(data[place:end])
        place = end
    extended = []
    place, count = struct.unpack_from("<QI", data, 235) if data[25] >= 4 else (0, 0)
    for _ in range(count):
        end = place + 60 + struct.unpack_from("<Q", data, place + 20)[0]
        extended.append(data[place:end])
        place = end
    return data[:size], records, extended
