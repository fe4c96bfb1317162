import tf_sparse_ops as tso

L = tso.layers


def _layer_norms(x):
    y = L.LayerNormalization(0.1)(L.Linear(6, activation="gelu")(x))
    return L.Concat()([y, L.LayerNormalization(center=False, scale=False)(x)])


BODIES = {"layer norms": _layer_norms}
