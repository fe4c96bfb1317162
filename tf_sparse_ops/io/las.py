"""LAS, LAZ and COPC files, through laspy and lazrs."""

import copy
import shutil
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import laspy
import lazrs
import numpy as np

from tf_sparse_ops.io import copc
from tf_sparse_ops.io.files import CHUNK_POINTS
from tf_sparse_ops.io.records import Cloud, fitted, lower_names, require_count, require_points

_WAVEFORM_START_AT = 227  # The place in the header of the offset of the waveforms.
_IDENTITY = slice(0, 94)  # The header's ids, version, software and date.
_LEGACY_COUNTS = slice(107, 131)
_EVLR_HEADER_BYTES = 60
_FINEST_SCALE = 1e-9


def _field_names(point_format: laspy.PointFormat) -> dict[str, str]:
    return lower_names(list(point_format.dimension_names)[3:])


def _points_of(records: Any) -> np.ndarray:
    return np.stack([records.x, records.y, records.z], 1)


def _header_of(path: Path) -> laspy.LasHeader:
    """Also refuses a file that ends before its header says. laspy would read what is there."""
    with laspy.open(path) as reader:
        header = reader.header
    size = path.stat().st_size
    if size < header.offset_to_point_data:
        raise ValueError("it is cut short in its header.")
    if not header.are_points_compressed:
        room = (size - header.offset_to_point_data) // header.point_format.size
        require_count(min(room, header.point_count), header.point_count)
    with path.open("rb") as file:
        end = header.start_of_first_evlr
        for _ in range(header.number_of_evlrs):
            file.seek(end + 20)  # A record's length stands there.
            end += _EVLR_HEADER_BYTES + int.from_bytes(file.read(8), "little")
            if end > size:
                raise ValueError("it is cut short in the records after its points.")
    return header


def _record_chunks(path: Path, size: int) -> Iterator[Any]:
    header, count = _header_of(path), 0
    with laspy.open(path) as reader:
        try:
            for records in reader.chunk_iterator(size):
                count += len(records)
                yield records
        except lazrs.LazrsError as error:
            raise ValueError(
                f"its compressed points are cut short or damaged ({error})."
            ) from error
    require_count(count, header.point_count)
    if count == 0:
        yield laspy.ScaleAwarePointRecord.zeros(0, header=header)


def read_chunks(path: Path, size: int) -> Iterator[Cloud]:
    for records in _record_chunks(path, size):
        names = _field_names(records.point_format)
        yield {"points": _points_of(records), **{k: np.array(records[n]) for k, n in names.items()}}


def write(path: Path, cloud: Cloud, like: Path | None) -> None:
    count = len(next(iter(cloud.values())))
    original = None if like is None else _header_of(like)
    source = like if original is not None and original.point_count == count else None
    if source is None:
        require_points(cloud)
    header = _new_header(cloud) if original is None else copy.deepcopy(original)
    new_fields = [
        name for name in cloud if name not in {"points", *_field_names(header.point_format)}
    ]
    for name in new_fields:
        dtype = np.uint8 if cloud[name].dtype == bool else cloud[name].dtype
        header.add_extra_dim(laspy.ExtraBytesParams(name, np.dtype((dtype, cloud[name].shape[1:]))))

    # The header's bounds and counts, and an index, stay true while these fields are as they were.
    counted = ["points", "return_number", *lower_names(header.point_format.extra_dimension_names)]
    is_same = source is not None and not new_fields and _are_unchanged(cloud, source, counted)
    chunks = _filled_chunks(header, cloud, source, count)
    if source is not None and is_same and _is_compressed(path) and copc.has_index(header):
        copc.rewrite(source, header, chunks, path)
        return
    if path.name.lower().endswith(".copc.laz"):
        raise ValueError(
            "A file can be COPC only if it is `like` a COPC file with the same points and fields. "
            "To write plain LAZ, end its name in .laz without .copc."
        )
    copc.remove_index(header)
    _write_chunks(path, header, chunks, keeps_counts=is_same)
    if like is not None and original is not None:
        _keep_waveforms(like, original, path)
        _keep_header_bytes(like, original, path, keeps_counts=is_same)


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".laz"


def _new_header(cloud: Cloud) -> laspy.LasHeader:
    """LAS 1.4, with the finest decimal step that can span the points."""
    point_format = 8 if "nir" in cloud else 7 if {"red", "green", "blue"} & set(cloud) else 6
    header = laspy.LasHeader(version="1.4", point_format=point_format)
    header.global_encoding.wkt = True  # These formats require it.
    points = cloud["points"]
    if len(points) and np.isfinite(points).all():
        header.offsets = np.round((points.min(0) + points.max(0)) / 2)
        reach = np.abs(points - header.offsets).max() / 2e9
        header.scales = np.full(3, 10.0 ** np.ceil(np.log10(max(reach, _FINEST_SCALE))))
    return header


def _are_unchanged(cloud: Cloud, source: Path, names: Iterable[str]) -> bool:
    given = [name for name in names if name in cloud]
    for index, chunk in enumerate(read_chunks(source, CHUNK_POINTS) if given else ()):
        rows = slice(index * CHUNK_POINTS, (index + 1) * CHUNK_POINTS)
        if not all(np.array_equal(chunk[n], cloud[n][rows], equal_nan=True) for n in given):
            return False
    return True


def _filled_chunks(
    header: laspy.LasHeader, cloud: Cloud, source: Path | None, count: int
) -> Iterator[Any]:
    """The records to write: those of `source` or zeros, with the cloud's fields in their place."""
    originals = None if source is None else _record_chunks(source, CHUNK_POINTS)
    names = _field_names(header.point_format)
    for start in range(0, count, CHUNK_POINTS):
        records = laspy.ScaleAwarePointRecord.zeros(min(CHUNK_POINTS, count - start), header=header)
        if originals is not None:
            original = next(originals).array
            for name in original.dtype.names:
                records.array[name] = original[name]
        for key, values in cloud.items():
            part = values[start : start + CHUNK_POINTS]
            if key == "points":
                _set_points(records, part)
            elif not np.array_equal(records[names[key]], part, equal_nan=True):
                _set_field(records, names[key], part)
        yield records


def _set_points(records: Any, points: np.ndarray) -> None:
    steps = np.round((points - records.offsets) / records.scales)
    unfit = ~np.all(np.abs(steps) < 2**31, 1)
    if unfit.any():
        raise ValueError(
            f"a point must be finite and within 2^31 steps of {records.scales} from "
            f"{records.offsets}, but one is {points[unfit][0]}."
        )
    records.X, records.Y, records.Z = steps.T


def _set_field(records: Any, name: str, values: np.ndarray) -> None:
    field = records.point_format.dimension_by_name(name)
    if field.kind != laspy.DimensionKind.FloatingPoint and not field.is_scaled:
        unfit = ~((values >= field.min) & (values <= field.max) & (np.floor(values) == values))
        if unfit.any():
            raise ValueError(
                f"in point format {records.point_format.id}, `{name}` holds whole numbers from "
                f"{field.min} to {field.max}, but the cloud has {values[unfit][0]}."
            )
        values = fitted(values, np.asarray(records[name]).dtype, name)
    records[name] = values


def _write_chunks(
    path: Path, header: laspy.LasHeader, chunks: Iterable[Any], *, keeps_counts: bool
) -> None:
    options = {"do_compress": _is_compressed(path), "encoding_errors": "ignore"}
    with laspy.open(path, "w", header=header, **options) as writer:
        for records in chunks:
            writer.write_points(records)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)
        if keeps_counts:  # laspy has computed them again, which may round differently.
            writer.header.mins, writer.header.maxs = header.mins, header.maxs
            writer.header.number_of_points_by_return = header.number_of_points_by_return
            for index, record in enumerate(writer.header.vlrs):
                if isinstance(record, laspy.vlrs.known.ExtraBytesVlr):
                    writer.header.vlrs[index] = header.vlrs.get("ExtraBytesVlr")[0]


def _keep_header_bytes(
    like: Path, original: laspy.LasHeader, path: Path, *, keeps_counts: bool
) -> None:
    """laspy fills in a missing date, pads text anew, and zeroes LAS 1.4's legacy counts."""
    places = [_IDENTITY, _LEGACY_COUNTS] if keeps_counts else [_IDENTITY]
    with like.open("rb") as source, path.open("r+b") as file:
        front = source.read(original.offset_to_point_data)
        for place in places:
            file.seek(place.start)
            file.write(front[place])


def _keep_waveforms(like: Path, original: laspy.LasHeader, path: Path) -> None:
    """laspy drops the waveforms of LAS 1.3. In LAS 1.4 it moves them, but not their offset."""
    start = original.start_of_waveform_data_packet_record
    if start == 0:
        return
    with path.open("r+b") as file, like.open("rb") as source:
        if original.evlrs:
            moved = start + _header_of(path).start_of_first_evlr - original.start_of_first_evlr
        else:
            moved = file.seek(0, 2)
            source.seek(start)
            shutil.copyfileobj(source, file)
        file.seek(_WAVEFORM_START_AT)
        file.write(struct.pack("<Q", moved))
