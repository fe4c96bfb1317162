"""Tables that a data loader builds ahead of time."""

import collections

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import (
    assert_equal,
    count_ops,
    grid_signature,
    random_grid,
    with_gradients,
)
from tf_sparse_ops._ops.plumbing.library import raw_ops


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
