"""Work that a data loader can do: tables, voxelizing and batching."""

import collections

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    BAD_INPUT,
    assert_equal,
    count_ops,
    grid_at,
    grid_signature,
    random_grid,
    with_gradients,
)
from tf_sparse_ops.ops.plumbing.library import raw_ops

L = tso.layers


@pytest.fixture
def built():
    """Counts the rulebook ops that run."""
    counts, native = collections.Counter(), tf.load_op_library(tso.library_path())

    class Counting:
        def __getattr__(self, name):
            counts.update([name] if name.endswith("rulebook") else [])
            return getattr(native, name)

    with raw_ops.replaced_by(Counting()):
        yield counts


def both_ways(network, grid):
    return with_gradients(lambda x: network({**grid, "features": x}), [grid["features"]], np.ones)


def by_hand(size, levels):
    """Spells its paddings in another way than the pyramid, and pools where it can."""

    def network(grid):
        kernel, down = tf.ones([3, 3, 2, 2]), tf.ones([size, size, 2, 2])
        skips = [tso.submanifold_conv(grid, kernel, padding=1)]
        for _ in range(levels - 1):
            x = tso.conv(skips[-1], down, strides=2, padding=0)
            x = tso.add([x, tso.max_pool(skips[-1], size, strides=2)])
            skips.append(tso.submanifold_conv(x, kernel))
        x = skips.pop()
        for skip in reversed(skips):
            x = tso.conv_transpose(x, down, strides=2, target=skip)
        return x

    return network


@pytest.mark.parametrize(
    ("size", "extent", "bounded", "network"),
    [
        (2, 24, True, by_hand(2, 4)),  # 24, 12, 6, 3
        (3, 23, True, by_hand(3, 4)),  # 23, 11, 5, 2
        (2, 40, False, by_hand(2, 6)),
        (3, 40, False, by_hand(3, 6)),
        (2, 24, True, "unet"),
        (2, 25, False, "unet"),
    ],
)
def test_passes_over_a_pyramid_build_no_table(rng, built, size, extent, bounded, network):
    if network == "unet":
        network = tso.models.UNet([3, 4, 4, 4], blocks=1, residual=True)
    grid = random_grid(rng, (extent, extent), 200, 2, bounded=bounded)
    arrays = {key: value.numpy() for key, value in grid.items()}
    expected = both_ways(network, grid)
    ready = tso.build_pyramid(arrays, size)
    built.clear()
    tf.nest.map_structure(assert_equal, both_ways(network, ready), expected)
    assert not built


def test_same_padding_on_odd_extents_and_an_even_kernel(rng, built):
    grid = random_grid(rng, (13, 9), 50, 2)
    grid = tso.build_pyramid(grid, padding="same", kernel_size=2)
    built.clear()
    both_ways(tso.models.UNet([2] * 5, blocks=1, kernel_size=2), grid)
    assert not built


def test_levels_limits_the_work(rng, built):
    tso.build_pyramid(random_grid(rng, (64, 64), 50, 2), levels=2)
    assert built == {"sparse_ops_rulebook": 5, "sparse_ops_reverse_rulebook": 1}


def test_a_unet_builds_each_table_once(rng, built):
    unet = tso.models.UNet([2] * 5)
    both_ways(unet, random_grid(rng, (40, 40), 200, 2))
    assert built == {"sparse_ops_rulebook": 9, "sparse_ops_reverse_rulebook": 4}

    @tf.function(input_signature=[grid_signature(2, 2)])
    def step(grid):
        with tf.GradientTape() as tape:
            output = unet(grid, training=True)["features"]
        return tape.gradient(output, unet.trainable_weights)

    graph = step.get_concrete_function().graph
    assert count_ops(graph, "SparseOps>Rulebook") == 9
    assert count_ops(graph, "SparseOps>ReverseRulebook") == 4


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
    batches = list(tso.batch(dataset.map(example, num_parallel_calls=2), batch_size))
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
    [(_, labels)] = tso.batch(tf.data.Dataset.from_tensors((grid, [7, 8])).repeat(2), 2)
    assert_equal(labels, [7, 8, 7, 8])


def test_an_element_keeps_its_nest():
    grid = grid_at([[0], [3]], [1, 2])
    ragged = tf.ragged.constant([[1], [2, 3], []])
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
    dataset = tso.batch(clouds()[1].map(labelled), 2).repeat()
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


def test_a_site_outside_its_grid_is_refused():
    with pytest.raises(BAD_INPUT, match="`site` must be in its grid"):
        list(tso.batch(clouds([500])[1].map(lambda points: tso.voxelize(points, None, 0.5)), 2))


def test_an_unknown_rank_is_refused():
    dataset = tf.data.Dataset.range(2).map(
        lambda i: (grid_at([[0]]), tf.numpy_function(np.ones, [i], tf.float64))
    )
    with pytest.raises(ValueError, match="ensure_shape"):
        tso.batch(dataset, 2)
