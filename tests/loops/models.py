"""Tiny models whose right results are plain to see."""

import keras
import numpy as np

import tf_sparse_ops as tso

L = tso.layers
ORIGIN = np.array([512_000, 5_400_000, 300.0])


def cross_entropy(**options):
    return keras.losses.SparseCategoricalCrossentropy(from_logits=True, **options)


def points_input():
    return keras.Input((None, 3), dtype="float64")


def segmenter(voxel_size=0.25, **options):
    points = points_input()
    grid, site = L.Voxelize(voxel_size, offsets=True, **options)(points)
    return keras.Model(points, L.ToPoints()(L.Linear(2)(grid), site))


def clouds(rng, batch=4, count=20):
    """Points at map coordinates, and a label for each."""
    return rng.uniform(0, 2, (batch, count, 3)) + ORIGIN, rng.integers(0, 2, (batch, count))
