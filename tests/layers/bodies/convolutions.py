import keras

import tf_sparse_ops as tso

L = tso.layers


def down_and_up(x):
    skip = L.BatchNormalization(activation="relu")(L.SubmanifoldConv(8, 3, use_bias=False)(x))
    x = L.SparseConv(8, 2, strides=2, activation="relu")(skip)
    x = L.SparseConvTranspose(4, 2, strides=2)(x, target=skip)
    return L.Concat()([x, skip])


def _every_option(x):
    window = {"padding": [0, (1, 0), 2], "dilation_rate": (1, 1, 2)}
    y = L.SubmanifoldConv(4, (1, 2, 3), groups=2, **window)(x)
    y = L.BatchNormalization(activation="gelu", center=False, scale=False, epsilon=0.1)(y)
    y = L.SparseConv(4, 3, 2, "same", kernel_regularizer="l2", activation=keras.layers.PReLU())(y)
    y = L.BatchNormalization(activation=keras.layers.LeakyReLU(0.1))(y)
    y = L.SparseConvTranspose(4, 3, 2, 1, groups=4, output_padding=1, bias_initializer="ones")(y)
    y = L.SparseConv(4, 1, kernel_constraint="max_norm")(y, target=x)
    return L.Add()([x, y, y])


def sequential():
    inner = keras.Sequential([keras.layers.Dense(6), keras.layers.LayerNormalization()])
    return keras.Sequential(
        [
            L.SubmanifoldConv(8, 3),
            L.BatchNormalization(activation="relu"),
            L.Pointwise(inner),
            tso.models.UNet([4, 4], blocks=1),
        ]
    )


def _sequential_down(x):
    block = keras.Sequential([L.SparseConvTranspose(4, 2, 2), L.SparseConv(4, 4, 4, "same")])
    return L.SparseConvTranspose(4, 2, 2)(block(x), target=x)


BODIES = {
    "down and up": down_and_up,
    "every option": _every_option,
    "sequential": lambda x: sequential()(x),
    "sequential strides": _sequential_down,
}
