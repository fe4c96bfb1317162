"""Chooses the range that each input channel of a convolution is rounded within."""

import numpy as np

from tf_sparse_ops._ops.grids.int8_conv import TOP_LEVEL

_ROWS_OF_A_CALL = 4096
FEWEST_ROWS = 32  # One new value in 33 lies above the largest of so many.
_MOST_ROWS = 4 * _ROWS_OF_A_CALL
_SHRINKS = (1.0, 0.8, 0.65, 0.5, 0.4, 0.3, 0.2)
# A clipped value errs the same way at all its neighbours, where roundings cancel. And other clouds
# reach further than a few samples do.
_COST_OF_CLIPPING = 8
# A channel that hardly stirred in calibration still gets this share of the median range.
_LEAST_SHARE = 0.25


class RangeFinder:
    """Is shown a layer's inputs, and keeps their extremes and a bounded sample of their rows."""

    def __init__(self, channels: int) -> None:
        self._low, self._high = np.zeros(channels), np.zeros(channels)
        self._sample, self._step = np.zeros((0, channels), np.float32), 1
        self._rows_seen = 0

    @property
    def knows_ranges(self) -> bool:
        return self._rows_seen >= FEWEST_ROWS and bool(np.any(self._high > self._low))

    def add(self, features: np.ndarray) -> None:
        rows = features[np.isfinite(features).all(1)]
        self._rows_seen += len(rows)
        self._low = np.minimum(self._low, rows.min(0, initial=0))
        self._high = np.maximum(self._high, rows.max(0, initial=0))
        chosen = rows[:: (len(rows) // _ROWS_OF_A_CALL + 1) * self._step]
        self._sample = np.concatenate([self._sample, chosen])
        if len(self._sample) > _MOST_ROWS:
            self._sample, self._step = self._sample[::2], 2 * self._step

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The extremes, shrunk as far as finer steps gain more than clipping rare values loses."""
        errors = [self._squared_error(shrink) for shrink in _SHRINKS]
        shrinks = np.take(_SHRINKS, np.argmin(errors, 0))
        low, high = self._low * shrinks, self._high * shrinks
        widths = high - low
        lacking = np.maximum(_LEAST_SHARE * np.median(widths[widths > 0]) - widths, 0)
        below = lacking / 2 if np.any(low < 0) else 0
        return low - below, high + lacking - below

    def typical_error(self) -> float:
        """How far rounding within `bounds` moves a typical row, as a share of its length."""
        rows = self._sample[self._sample.any(1)]
        if not len(rows):
            return 0.0
        low, high = self.bounds()
        steps = (high - low) / TOP_LEVEL
        errors = rows - np.round(np.clip(rows, low, high) / steps) * steps
        error, length = (np.median(np.linalg.norm(x, axis=1)) for x in (errors, rows))
        return float(error / length)

    def _squared_error(self, shrink: float) -> np.ndarray:
        low, high = np.float32(self._low * shrink), np.float32(self._high * shrink)
        clipping = np.square(self._sample - np.clip(self._sample, low, high)).sum(0)
        rounding = np.count_nonzero(self._sample, 0) * ((high - low) / TOP_LEVEL) ** 2 / 12
        return _COST_OF_CLIPPING * clipping + rounding
