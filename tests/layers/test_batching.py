"""`tso.batch`: grids, and the tensors that travel with them, in `tf.data`."""

import collections

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_equal, grid_at

L = tso.layers


def clouds(counts=(30, 0, 70, 1, 12)):
    arrays = [np.random.default_rng(count).uniform(0, 4, (count, 2)) for count in counts]
    for array in arrays:
        array[5:6] = np.nan
    spec = tf.TensorSpec([None, 2], tf.float64)
    return arrays, tf.data.Dataset.from_generator(lambda: iter(arrays), output_signature=spec)


def example(points):
    grid, site = tso.voxelize(points, tf.cast(points, tf.float32), 0.5, bounds=(0, 4))
    labels = {
        "sites": grid["coords"][:, 1],
        "points": points[:, :1],
        "class": tf.shape(points)[0] % 2,
        "map": tso.to_dense(grid, extent=8)[0],
        "name": "cloud",
    }
    return {**grid, "site": site}, labels


@pytest.mark.parametrize("batch_size", [1, 2, 9])
def test_batches_of_different_sizes_with_labels(batch_size):
    arrays, dataset = clouds()
    examples = dataset.map(example, num_parallel_calls=2)
    batches = list(tso.batch(examples, batch_size, join=(None, {"sites": "concat"})))
    assert len(batches) == -(-5 // batch_size)
    for index, (grid, labels) in enumerate(batches):
        grids, parts = zip(*map(example, arrays[index * batch_size :][:batch_size]), strict=True)
        site = grid.pop("site")
        tf.nest.map_structure(assert_equal, grid, tso.append(grids))
        at_points = [tso.to_points(one, one["site"]) for one in grids]
        assert_equal(tso.to_points(grid, site), np.concatenate(at_points))
        for key, value in labels.items():
            join = tf.concat if key in ("sites", "points") else tf.stack
            assert_equal(value, join([part[key] for part in parts], 0))


def test_bare_grids_of_a_fixed_size_and_batches_of_batches():
    grid = grid_at([[0], [3]], [1, 2])
    twice = tso.batch(tf.data.Dataset.from_tensors(grid).repeat(5), 2, drop_remainder=True)
    [batch] = tso.batch(twice, 2)
    tf.nest.map_structure(assert_equal, batch, tso.append([grid] * 4))


def test_a_fixed_size_is_stacked_even_if_it_equals_the_site_count():
    dataset = tf.data.Dataset.from_tensors((grid_at([[0], [3]]), [7.0, 8.0])).repeat(2)
    [(_, labels)] = tso.batch(dataset, 2)
    assert_equal(labels, [[7, 8], [7, 8]])
    for join, expected in [("concat", [7, 8, 7, 8]), ("stack", [[7, 8], [7, 8]])]:
        [(_, labels)] = tso.batch(dataset, 2, join=join)
        assert_equal(labels, expected)


def test_an_element_keeps_its_nest():
    grid = grid_at([[0], [3]], [1, 2])
    ragged = tf.ragged.constant([[1.0], [2, 3], []])
    for element in [(grid,), ((grid, grid), {"boxes": ragged}), {"a": grid, "b": 1}]:
        [batch] = tso.batch(tf.data.Dataset.from_tensors(element), 1)
        tf.nest.assert_same_structure(batch, element)


@pytest.mark.parametrize("per_site", [False, True])
def test_fit_on_batched_grids(per_site):
    def labelled(points):
        grid, _ = tso.voxelize(points, tf.cast(points, tf.float32), 0.5)
        return grid, grid["coords"][:, 1] // 4 if per_site else tf.shape(points)[0] % 2

    grid = L.GridInput(2, 2)
    x = L.SubmanifoldConv(2, 3)(grid)
    model = keras.Model(grid, x["features"] if per_site else L.GlobalPool()(x))
    model.compile(keras.optimizers.Adam(0.03), keras.losses.SparseCategoricalCrossentropy(True))
    dataset = tso.batch(clouds()[1].map(labelled), 2, join="concat" if per_site else None).repeat()
    losses = model.fit(dataset, epochs=4, steps_per_epoch=9, shuffle=False, verbose=0).history[
        "loss"
    ]
    assert losses[-1] < losses[0]


def test_bad_datasets_are_named():
    with pytest.raises(TypeError, match="must hold a grid"):
        tso.batch(clouds()[1], 2)
    varied = tf.data.Dataset.range(3, 5).map(
        lambda extent: tso.from_coords([[0, 0]], None, shape=[1, extent])[0]
    )
    with pytest.raises(BAD_INPUT, match="same extents"):
        list(tso.batch(varied, 2))


def test_site_is_batched_like_the_labels_beside_it():
    def voxelized(points):
        grid, site = tso.voxelize(points, points, 1)
        return {**grid, "site": site}, points

    points = np.float32([[[0], [1], [1]], [[5], [7], [6]]])
    [(grid, labels)] = tso.batch(tf.data.Dataset.from_tensor_slices(points).map(voxelized), 2)
    assert_equal(tso.to_points(grid, grid["site"]), labels)


def test_an_unknown_rank_is_refused():
    dataset = tf.data.Dataset.range(2).map(
        lambda i: (grid_at([[0]]), tf.numpy_function(np.ones, [i], tf.float64))
    )
    with pytest.raises(ValueError, match="ensure_shape"):
        tso.batch(dataset, 2)


def voxel_for_each_point(counts=(3, 0, 5, 2)):
    """Sample i has the features 100 * i, 100 * i + 1 and so on, on points in falling order."""

    def voxelized(index):
        steps = tf.cast(tf.range(tf.gather(counts, index))[:, None], tf.float32)
        return tso.voxelize(-steps, steps + 100 * tf.cast(index, tf.float32), 1)

    expected = [100 * i + np.arange(count) for i, count in enumerate(counts)]
    return tf.data.Dataset.range(len(counts)).map(voxelized), expected


def test_a_site_beside_its_grid_is_renumbered_when_named():
    dataset, expected = voxel_for_each_point()
    [(grid, site)] = tso.batch(dataset, 4, join=(None, "site"))
    assert_equal(tso.to_points(grid, site)[:, 0], np.concatenate(expected))
    [(grid, site)] = tso.batch(dataset, 4, join=(None, "padded_site"))
    assert_equal(tso.to_points(grid, site)[..., 0], [np.pad(x, (0, 5 - len(x))) for x in expected])
    assert_equal(site[1], [-1] * 5)


@pytest.mark.parametrize("dtype", [tf.int64, tf.int32, tf.uint16])
def test_an_array_of_integers_must_be_named(dtype):
    dataset, expected = voxel_for_each_point()
    dataset = dataset.map(lambda grid, site: (grid, tf.cast(site, dtype)))
    with pytest.raises(ValueError, match=r'`join` must name element\[1\].*"site"'):
        tso.batch(dataset, 4)
    [(grid, site)] = tso.batch(dataset, 4, join=(None, "site"))
    assert_equal(tso.to_points(grid, site)[:, 0], np.concatenate(expected))


def test_labels_that_look_like_a_site_are_only_labels():
    labels = np.arange(100) % 40
    grid = grid_at(np.arange(40)[:, None])
    dataset = tf.data.Dataset.from_tensors((grid, labels)).repeat(2)
    [(_, stacked)] = tso.batch(dataset, 2, join=(None, "stack"))
    assert_equal(stacked, [labels, labels])
    [(_, joined)] = tso.batch(dataset, 2, join=(None, "concat"))
    assert_equal(joined, np.tile(labels, 2))


def test_each_site_follows_the_nearest_grid():
    dataset, expected = voxel_for_each_point()
    pair = collections.namedtuple("Pair", ["grid", "site"])
    dataset = dataset.map(
        lambda grid, site: {
            "own": pair(grid, tf.cast(site, tf.int32)),
            "coarse": {**tso.coarsen(grid, 99), "first": tf.zeros_like(site)},
        }
    )
    [batch] = tso.batch(dataset, 4, join={"own": (None, "site"), "coarse": {"first": "site"}})
    assert_equal(tso.to_points(*batch["own"])[:, 0], np.concatenate(expected))
    assert_equal(batch["coarse"]["first"], np.repeat([0, 2, 4], [3, 5, 2]))


def test_the_site_of_a_ragged_batch():
    points = tf.ragged.constant([[[1.0], [0.0]], [[5.0]]], ragged_rank=1)
    dataset = tf.data.Dataset.from_tensors(tso.voxelize(points, points, 1)).repeat(2)
    [(grid, site)] = tso.batch(dataset, 2, join=(None, "site"))
    assert tso.to_points(grid, site).to_list() == [points.to_list()] * 2


@pytest.mark.parametrize("counts", [(2, 0, 3), (0, 0, 0)])
def test_boxes_are_padded_when_asked(counts):
    def example(count):
        parts = {"boxes": tf.ones([count, 7]), "classes": tf.range(count)}
        return grid_at([[0]]), {**parts, "image": tf.ones([count, 2, count + 1])}

    dataset = tf.data.Dataset.from_tensor_slices(list(counts)).map(example)
    batches = tso.batch(dataset, 3, join="pad", padding_values=(None, {"classes": -1}))
    assert batches.element_spec[1]["boxes"].shape.as_list() == [None, None, 7]
    [(_, actual)] = batches
    [expected] = dataset.map(lambda _, parts: parts).padded_batch(
        3, padding_values={"boxes": 0.0, "classes": -1, "image": 0.0}
    )
    tf.nest.map_structure(assert_equal, actual, expected)


@pytest.mark.parametrize(
    ("join", "message"),
    [
        ((None, None, {"class": "join"}), "`join` must be one of"),
        ((None, "site"), "nested like an element"),
        ((None, None, {"klass": "stack"}), r"nested like an element.*element\[2\]"),
        ((None, None, {"class": "concat"}), r"\['class'\] must be.*rank of at least 1"),
        ((None, None, {"floats": "site"}), "holds integers"),
        ((None, None, {"rows": "site"}), "any of 2 grids"),
    ],
)
def test_a_wrong_join_is_named(join, message):
    grid = grid_at([[0]])
    parts = {"class": 1, "floats": [1.0, 2.0], "rows": [0, 0]}
    with pytest.raises(BAD_INPUT, match=message):
        tso.batch(tf.data.Dataset.from_tensors((grid, grid, parts)), 2, join=join)


@pytest.mark.parametrize(
    ("join", "counts", "expected"),
    [
        ("concat", (2, 1), [1, 0, 2]),
        ("pad", (2, 1), [[1, 0], [2, -1]]),
        ("stack", (2, 2), [[1, 0], [3, 2]]),
    ],
)
def test_a_site_in_its_grid_is_renumbered_under_one_name_for_everything(join, counts, expected):
    dataset = voxel_for_each_point(counts)[0].map(lambda grid, site: {**grid, "site": site})
    [grid] = tso.batch(dataset, 2, join=join)
    assert_equal(grid["site"], expected)


def test_a_shape_that_is_written_as_a_tuple():
    grid = {**grid_at([[0], [3]], [1, 2]), "shape": (1, 4)}
    [batch] = tso.batch(tf.data.Dataset.from_tensors(grid).repeat(2), 2)
    assert_equal(batch["coords"], [[0, 0], [0, 3], [1, 0], [1, 3]])
    assert_equal(batch["shape"], [2, 4])


def test_sparse_ragged_and_missing_parts_are_batched_as_by_tf_data():
    parts = tf.sparse.from_dense([0, 5]), tf.ragged.constant([["a"], []]), None
    dataset = tf.data.Dataset.from_tensors((grid_at([[0]]), parts)).repeat(2)
    [(_, (sparse, ragged, missing))] = tso.batch(dataset, 2)
    assert_equal(tf.sparse.to_dense(sparse), [[0, 5], [0, 5]])
    assert ragged.to_list() == [[[b"a"], []]] * 2
    assert missing is None
