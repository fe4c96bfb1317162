import keras

import tf_sparse_ops as tso

L = tso.layers


def _other_networks(x):
    image = tso.models.SecondBackbone((12, 12, 10), [4, 4], blocks=1, filters=2)(x)
    logits = tso.models.ResNet(2, [4, 4], blocks=1)(x)
    summary = L.Concat()([keras.layers.GlobalMaxPooling2D()(image), logits])
    return L.Concat()([x, L.Broadcast()(summary, x)])


BODIES = {
    "other networks": _other_networks,
    "unet": lambda x: tso.models.UNet([4, 8, 8], blocks=[2, 1, 1])(x),
    "residual unet": lambda x: tso.models.UNet([4, 8], blocks=1, residual=True)(x),
}
