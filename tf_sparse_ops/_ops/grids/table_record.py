from dataclasses import replace

import numpy as np

from tf_sparse_ops._graphs.own_rules import (
    found_rows,
    frame_of,
    require_count,
)
from tf_sparse_ops._graphs.reach import (
    Known,
    Node,
    Numbers,
    Rows,
    RowSet,
    Sizes,
    Span,
    numbers_in,
    scattered,
)
from tf_sparse_ops._ops.grids.pool_record import POOLINGS
from tf_sparse_ops._ops.grids.sparse_conv_record import CONVOLUTIONS, conv_down_and_back
from tf_sparse_ops._ops.plumbing.geometry import Window
from tf_sparse_ops._ops.records.record import OpRecord


def _window_of(node: Node) -> Window:
    attribute = node.op.get_attr
    return Window(
        attribute("size"),
        attribute("strides"),
        attribute("dilations"),
        attribute("padding").decode(),
        attribute("explicit_padding"),
        transposed=attribute("transposed"),
    )


def _taps_of(window: Window) -> Span:
    """The fine cells that a window covers, counted from `stride * coarse`."""
    # "same" padding depends on the extent's remainder by the stride. These are its two extremes.
    most, _ = window.fitted(np.ones(len(window.size), np.int64))
    least, _ = window.fitted(np.array(window.strides, np.int64))
    return Span(-most, window.spans() - 1 - least)


def _rulebook(node: Node) -> list[Known]:
    """A table counts as having its outputs' rows along axis 0, like the features that it makes."""
    window, source = _window_of(node), node.rows(0)
    taps, strides = _taps_of(window), np.array(window.strides)
    has_target = node.op.get_attr("has_target")
    is_in_place = not has_target or node.op.inputs[2] is node.op.inputs[0]
    if is_in_place and not np.any([taps.low, taps.high, strides - 1]):
        table = found_rows(
            source, Span(), source
        )  # It needs no frame, which a grid of points lacks.
        return [table, table, source, Sizes()]

    frame = frame_of(node, 0)
    exact = frame.anchored()
    if window.transposed:
        output = exact.divided(1 / strides)
        link = -output.widened(taps.low, taps.high).link_to(output) + exact.link_to(frame)
    else:
        output = exact.divided(strides)
        link = exact.widened(taps.low, taps.high).link_to(frame)
    if has_target:
        table = found_rows(node.rows(2), frame_of(node, 2).link_to(output) + link, source)
        return [table, table, node.rows(2), Sizes()]
    sites = Rows(RowSet(node.key), 0, source.reach + link, output, lists_sites=True)
    table = found_rows(sites, link, source)
    return [table, table, sites, Sizes()]


def _reverse_rulebook(node: Node) -> list[Known]:
    table = node.rows(0)
    inputs = scattered(replace(table, numbers=None), table)
    require_count(node, 1, inputs)
    return [replace(inputs, numbers=Numbers(table.of, -numbers_in(table).link))] * 2


RECORDS = [
    OpRecord(
        "Rulebook",
        [*CONVOLUTIONS, *POOLINGS],
        _rulebook,
        dtypes=[],
        host_memory={"shape", "target_shape", "output_shape"},
        waits="Once if it makes new sites, for their count and any bad row",
    ),
    OpRecord(
        "ReverseRulebook",
        [conv_down_and_back],
        _reverse_rulebook,
        takes_row_counts=True,
        dtypes=[],
        host_memory={"num_inputs"},
    ),
]
