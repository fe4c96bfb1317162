"""`predict` joins grids, and the tensors that number their rows, as one batch would have them."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_equal
from tests.loops.models import L, clouds, points_input


@pytest.mark.parametrize(
    ("batch_size", "options"),
    [(2, {}), (1, {"steps_per_execution": 2}), (2, {"run_eagerly": True})],
)
def test_grids_sites_coords_and_rows(rng, batch_size, options):
    symbol = points_input()
    grid, site = L.Voxelize(0.5)(symbol)
    coarse = L.MaxPool(2)(grid)
    outputs = {
        "grid": {**grid, "site": site},
        "coords": coarse["coords"],
        "rows": L.Match()(grid, L.Prune()(grid, grid["coords"][:, 1] % 2 > 0)),
    }
    model, (points, _) = keras.Model(symbol, outputs), clouds(rng, 5)
    points[[1, 4]], points[2, 7:] = np.nan, np.nan
    model.compile(**options)
    tf.nest.map_structure(assert_equal, model.predict(points, batch_size, 0), model(points))
    tf.nest.map_structure(assert_equal, model.predict_on_batch(points), model(points))


def test_batches_of_different_widths(rng):
    symbol, (points, _) = points_input(), clouds(rng, 2)
    model = keras.Model(symbol, L.Voxelize(0.5, reduce="sum")(symbol))
    batches = [points[:1, :8], points[1:]]
    spec = tf.TensorSpec([None, None, 3], tf.float64)
    dataset = tf.data.Dataset.from_generator(lambda: iter(batches), output_signature=spec)
    grid, site = model.predict(dataset.apply(tf.data.experimental.assert_cardinality(2)), verbose=0)
    expected = [tso.to_points(*model(batch))[0].numpy().tolist() for batch in batches]
    assert tso.to_points(grid, site).to_list() == expected


class OwnStep(keras.Model):
    def predict_step(self, data):
        return tso.from_dense(data)


def test_a_grid_from_a_step_of_ones_own_is_refused():
    with pytest.raises(ValueError, match="predict_on_batch"):
        OwnStep().predict(np.ones((2, 3, 1), np.float32), 1, 0)


def test_other_forms_of_numbers_are_refused_unless_there_is_one_batch(rng):
    symbol, (points, _) = points_input(), clouds(rng)
    grid, site = L.Voxelize(0.5)(symbol)
    for output in (keras.ops.cast(site, "int32")[..., None], grid["coords"][:, 0]):
        model = keras.Model(symbol, output)
        assert_equal(model.predict(points, verbose=0), model(points))
        with pytest.raises(ValueError, match="computed from `site`"):
            model.predict(points, 2, verbose=0)
    model = keras.Model(symbol, [grid["coords"][:, 1:], keras.ops.cast(site >= 0, "int32")])
    tf.nest.map_structure(assert_equal, model.predict(points, 2, verbose=0), model(points))
