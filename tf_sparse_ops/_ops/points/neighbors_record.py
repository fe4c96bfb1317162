from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._graphs.own_rules import found_rows, frame_of
from tf_sparse_ops._graphs.reach import Known, Node, Unbounded, combined
from tf_sparse_ops._ops.records.inputs import Inputs, as_ragged
from tf_sparse_ops._ops.records.record import FLOAT_VECTORS, OpRecord, waits


@waits(1)  # For the gradient's `gather_points`.
def neighbors_in_a_tree(x: Inputs) -> Any:
    return tso.knn(x.features[..., :3], 5)


@waits(1)
def neighbors_of_ragged_vectors(x: Inputs) -> Any:
    queries = as_ragged(x.features[:, ::2] * 0.5)
    indices, distances = tso.knn(as_ragged(x.features), 3, queries=queries, radius=1.5)
    return indices.values, tf.minimum(distances.values, 2)


def _neighbors(node: Node) -> list[Known]:
    radius = float(node.constant(2))
    if radius == np.inf:
        raise Unbounded("has no `radius`, so its neighbours may lie at any distance")
    if len(node.inputs) > 3:
        raise Unbounded("takes a ragged batch")
    points, queries = (frame_of(node, index, has_samples=False) for index in (0, 1))
    link = queries.widened(-radius, radius).link_to(points)
    found = found_rows(combined([node.rows(1)]), link, combined([node.rows(0)]))
    return [found, replace(found, numbers=None)]


RECORDS = [
    OpRecord(
        "NearestNeighbors",
        [neighbors_in_a_tree, neighbors_of_ragged_vectors],
        _neighbors,
        dtypes=[tf.float32, tf.float64],
        instruction_sets=FLOAT_VECTORS,
        host_memory={"radius", "point_splits", "query_splits"},
    )
]
