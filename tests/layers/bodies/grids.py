import keras

import tf_sparse_ops as tso

L = tso.layers


def _pooling(x):
    x = L.PermutohedralConv(4, groups=2)(x)
    y, starts = L.RandomizedStrideConv(4, 2, 2, seed=1, return_starts=True)(x)
    z, more = L.RandomizedStrideMaxPool(2, padding="same", return_starts=True)(y)
    y = L.Unpool(2, padding="same")(z, target=y, starts=more)
    y = L.SparseConvTranspose(4, 2, 2)(y, target=x, starts=starts)
    z = L.MaxPool(3, 2, 1)(x, target=L.Coarsen(2)(x))
    z = L.Unpool(2)(L.AvgPool(2, 1, "same", divisor="window")(z), x)
    context = L.Broadcast()(keras.layers.Dense(2)(L.GlobalPool("max")(x)), x)
    return L.Concat()([x, y, z, context])


def _dense_and_back(x):
    x = L.SubmanifoldConv(4, 1)(x)
    kept = L.Prune()(x, L.Match()(x, L.Prune()(x, x["coords"][:, 1] > 3)) < 0)
    image = keras.layers.Conv3D(4, 1, use_bias=False)(L.ToDense(extent=(12, 12, 10))(kept))
    both = L.Add()([L.FromDense()(image), L.FromSparseTensor()(L.ToSparseTensor((12, 12, 10))(x))])
    return L.SparseConv(4, 1)(both, target=x)


BODIES = {"pooling": _pooling, "dense and back": _dense_and_back}
