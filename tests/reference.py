"""The operations by their definitions, in float64 NumPy. It shares no code with the package."""

import itertools

import numpy as np


def merge(coords, features, reduce):
    """Returns the sorted distinct rows, their merged features, and each input's row."""
    sites, site = np.unique(coords, axis=0, return_inverse=True)
    functions = {
        "sum": lambda rows: rows.sum(0),
        "mean": lambda rows: rows.mean(0),
        "max": lambda rows: rows.max(0),
        "first": lambda rows: rows[0],
        "last": lambda rows: rows[-1],
    }
    merged = np.zeros((len(sites), features.shape[1]))
    for row in range(len(sites)):
        merged[row] = functions[reduce](features[site == row].astype(np.float64))
    return sites, merged, site


def _offsets(size, dilation, before):
    taps = np.array(list(itertools.product(*map(range, size))))
    return taps * dilation - np.asarray(before)


def reached_sites(coords, size, stride, dilation, before, extent, transposed=False):
    """Every output site that some tap joins to an input. An extent of -1 is unbounded."""
    found = set()
    for (sample, *position), offset in itertools.product(coords, _offsets(size, dilation, before)):
        if transposed:
            output = np.multiply(position, stride) + offset
        else:
            output, remainder = np.divmod(position - offset, stride)
            if remainder.any():
                continue
        if all(e == -1 or 0 <= o < e for o, e in zip(output, extent, strict=True)):
            found.add((sample, *output))
    return np.array(sorted(found), np.int64).reshape(-1, coords.shape[1])


def pairs(coords, out_coords, size, stride, dilation, before, transposed=False):
    """For each tap, the input rows and the output rows that it joins."""
    fine, coarse = (out_coords, coords) if transposed else (coords, out_coords)
    row_of = {tuple(site): row for row, site in enumerate(fine.tolist())}
    result = []
    for offset in _offsets(size, dilation, before):
        wanted = np.column_stack([coarse[:, 0], coarse[:, 1:] * stride + offset])
        fine_rows = np.array([row_of.get(tuple(site), -1) for site in wanted.tolist()], np.int64)
        coarse_rows = np.flatnonzero(fine_rows >= 0)
        both = fine_rows[coarse_rows], coarse_rows
        result.append(both[::-1] if transposed else both)
    return result


def convolve(features, kernel, tap_pairs, grad, transposed=False):
    """Returns the output, shaped like `grad`, and the gradients of `sum(output * grad)`."""
    features, grad = features.astype(np.float64), grad.astype(np.float64)
    matrices = kernel.astype(np.float64).reshape(len(tap_pairs), *kernel.shape[-2:])
    output, to_features, to_kernel = map(np.zeros_like, (grad, features, matrices))
    groups = (grad if transposed else features).shape[1] // kernel.shape[-2]

    def part(array, group):
        width = array.shape[-1] // groups
        return array[..., group * width : (group + 1) * width]

    for (tap, (rows, out_rows)), g in itertools.product(enumerate(tap_pairs), range(groups)):
        matrix, x, dy = part(matrices[tap], g), part(features, g)[rows], part(grad, g)[out_rows]
        matrix = matrix.T if transposed else matrix
        part(output, g)[out_rows] += x @ matrix
        part(to_features, g)[rows] += dy @ matrix.T
        part(to_kernel[tap], g)[:] = dy.T @ x if transposed else x.T @ dy
    return output, to_features, to_kernel.reshape(kernel.shape)


def pool(features, tap_pairs, grad, pooling):
    """Returns the output, shaped like `grad`, and the gradient of `sum(output * grad)`."""
    features, grad = features.astype(np.float64), grad.astype(np.float64)
    members = [[] for _ in grad]
    for rows, out_rows in tap_pairs:
        for row, out_row in zip(rows, out_rows, strict=True):
            members[out_row].append(row)
    output, to_features, channels = np.zeros_like(grad), np.zeros_like(features), grad.shape[1]
    for out_row, rows in enumerate(members):
        if rows and pooling == "max":
            winners = np.array(rows)[features[rows].argmax(0)], range(channels)
            output[out_row] = features[winners]
            to_features[winners] += grad[out_row]
        elif rows:
            divisor = {"sum": 1, "active": len(rows), "window": len(tap_pairs)}[pooling]
            output[out_row] = features[rows].sum(0) / divisor
            to_features[rows] += grad[out_row] / divisor
    return output, to_features


def sample_pairs(coords):
    """Global pooling as taps: each site has one, which leads to its sample."""
    return [([row], [sample]) for row, sample in enumerate(coords[:, 0])]


def match(coords, other):
    row_of = {tuple(site): row for row, site in enumerate(other.tolist())}
    return np.array([row_of.get(tuple(site), -1) for site in coords.tolist()], np.int64)


def overlaps(boxes1, boxes2, mode="iou", aligned=False, offset=0):
    a, b = np.asarray(boxes1, np.float64), np.asarray(boxes2, np.float64)
    if not aligned:
        a, b = a[..., :, None, :], b[..., None, :, :]

    def sides(low, high):
        return np.maximum(high - low + offset, 0)

    def over(top, bottom):
        return np.where(bottom == 0, 0, top / np.where(bottom == 0, 1, bottom))

    size_a, size_b = sides(a[..., :2], a[..., 2:]), sides(b[..., :2], b[..., 2:])
    common = sides(np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]).prod(-1)
    hull = sides(np.minimum(a, b)[..., :2], np.maximum(a, b)[..., 2:])
    union = size_a.prod(-1) + size_b.prod(-1) - common
    iou = over(common, union)
    centres = (a[..., :2] + a[..., 2:]) / 2 - (b[..., :2] + b[..., 2:]) / 2
    diou = iou - over((centres**2).sum(-1), (hull**2).sum(-1))
    angles = [np.arctan2(size[..., 0], size[..., 1]) for size in (size_a, size_b)]
    aspect = 4 / np.pi**2 * (angles[0] - angles[1]) ** 2
    return {
        "iou": iou,
        "iof": over(common, size_a.prod(-1)),
        "giou": iou - over(hull.prod(-1) - union, hull.prod(-1)),
        "diou": diou,
        "ciou": diou - over(aspect**2, 1 - iou + aspect),
    }[mode]
