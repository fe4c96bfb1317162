"""The fields that a LAS file adds to its points, and the records that describe them."""

import struct
from collections.abc import Collection, Sequence

import laspy
import numpy as np

from tf_sparse_ops.io.las.layout import Record
from tf_sparse_ops.io.records import Cloud, unique_names

KEY = "LASF_Spec", 4

_DESCRIPTOR = struct.Struct("<2xBB32s76x3d3d32x")  # Type, options, name, scales and offsets.
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")  # Numbered from 1.
_RAW = 0  # The type of bytes that have no meaning. The options are then their number.
_OPTIONS_AT = 3
_HAS_LIMITS, _HAS_SCALE, _HAS_OFFSET = 0b110, 0b1000, 0b10000
_LONGEST_NAME = 32
_UNDESCRIBED = "ExtraBytes"  # laspy's name for them.


def point_format_of(number: int, point_size: int, descriptors: bytes) -> laspy.PointFormat:
    """`descriptors` is the data of all the records. Some writers give each field its own."""
    point_format = laspy.PointFormat(number)
    if point_size == point_format.size:  # A record may outlive the fields that it describes.
        return point_format
    described = list(_DESCRIPTOR.iter_unpack(descriptors))
    own = [
        name.partition(b"\0")[0].decode(errors="replace") or "unnamed"
        for _, _, name, *_ in described
    ]
    taken = [*point_format.dimension_names, *point_format.dtype().names, "x", "y", "z"]
    taken = list(dict.fromkeys(taken))
    *names, rest_name = unique_names([*taken, *own, _UNDESCRIBED])[len(taken) :]
    for name, (kind, options, _, *numbers) in zip(names, described, strict=True):
        point_format.add_extra_dimension(_parameters(name, kind, options, numbers))
    rest = point_size - point_format.size
    if rest < 0:
        raise ValueError(
            f"it is damaged: its points have {point_size} bytes, and its fields need "
            f"{point_format.size}."
        )
    if rest:
        point_format.add_extra_dimension(_parameters(rest_name, _RAW, rest, ()))
    return point_format


def _parameters(
    name: str, kind: int, options: int, numbers: Sequence[float]
) -> laspy.ExtraBytesParams:
    more, index = (options - 1, 0) if kind == _RAW else divmod(kind - 1, len(_TYPES))
    dtype = np.dtype((_TYPES[index], (more + 1,) if more else ()))
    if kind == _RAW or not options & (_HAS_SCALE | _HAS_OFFSET):
        return laspy.ExtraBytesParams(name, dtype)
    scales = np.array(numbers[:3] if options & _HAS_SCALE else [1.0] * 3)[: more + 1]
    offsets = np.array(numbers[3:] if options & _HAS_OFFSET else [0.0] * 3)[: more + 1]
    return laspy.ExtraBytesParams(name, dtype, scales=scales, offsets=offsets)


def descriptor_of(name: str, values: np.ndarray) -> bytes:
    """For a new field."""
    if not (name.isascii() and name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
        raise ValueError(f"a field's name must be 1 to 32 letters of ASCII, but one is {name!r}.")
    code, width = values.dtype.str[1:], int(np.prod(values.shape[1:]))
    if values.ndim == 2 and code == "u1" and 3 < width < 256:
        return _DESCRIPTOR.pack(_RAW, width, name.encode(), *[0.0] * 6)
    if code not in _TYPES or values.shape[1:] not in ((), (2,), (3,)):
        raise ValueError(
            f"this format takes one to three numbers a point in each field, but `{name}` is "
            f"{values.dtype} {values.shape}."
        )
    kind = 1 + _TYPES.index(code) + len(_TYPES) * (width - 1)
    return _DESCRIPTOR.pack(kind, 0, name.encode(), *[0.0] * 6)


def with_fields(
    records: Sequence[Record], point_format: laspy.PointFormat, added: Cloud
) -> list[Record]:
    """One record then describes all the fields, since most readers look at only one."""
    own = [record for record in records if record.key == KEY]
    fields = list(point_format.extra_dimensions)
    descriptors = b"".join(record.data for record in own) if fields else b""
    for field in fields[len(descriptors) // _DESCRIPTOR.size :]:
        descriptors += _DESCRIPTOR.pack(_RAW, field.num_bits // 8, field.name.encode(), *[0.0] * 6)
    descriptors += b"".join(descriptor_of(name, values) for name, values in added.items())
    if not own:
        return [*records, Record.new(KEY, "Extra Bytes Record", descriptors)]
    first = records.index(own[0])
    others = [record for record in records[first + 1 :] if record.key != KEY]
    return [*records[:first], own[0].with_data(descriptors), *others]


def without_limits(records: Sequence[Record], fields: Collection[int]) -> list[Record]:
    """A descriptor may state its field's least and greatest value. `fields` have new values."""
    result, number = [], 0
    for record in records:
        data = bytearray(record.data)
        for start in range(0, len(data), _DESCRIPTOR.size) if record.key == KEY else ():
            if number in fields and _DESCRIPTOR.unpack_from(data, start)[0] != _RAW:
                data[start + _OPTIONS_AT] &= ~_HAS_LIMITS
            number += 1
        result.append(Record(record.head, bytes(data)))
    return result
