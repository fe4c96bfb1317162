"""A norm's `epsilon` changes its outputs, but no state dict holds it. So the user must state it."""

import math
from collections.abc import Iterator, Sequence

import keras

from tf_sparse_ops.layers import BatchNormalization, Pointwise, revisions
from tf_sparse_ops.layers.grids.batch_norm import KERAS_EPSILON
from tf_sparse_ops.layers.nesting import all_layers, parts_of
from tf_sparse_ops.models.state_dicts.keys import listed
from tf_sparse_ops.models.state_dicts.layouts import NORMS


def require_stated(layers: Sequence[keras.Layer]) -> None:
    """Only our batch norm can tell a default of 1e-3 from a choice of it."""
    unstated = [
        layer.name
        for layer in layers
        if isinstance(layer, NORMS)
        and layer.epsilon == KERAS_EPSILON
        and not getattr(layer, "is_epsilon_stated", False)
    ]
    if unstated:
        raise ValueError(
            f"A state dict does not hold a norm's epsilon, and {listed(unstated)} have Keras's "
            "default, 1e-3. Pass the source's to `load_state_dict` as `epsilon=`. PyTorch's "
            "default is 1e-5 and SparseConvNet's is 1e-4. OpenPCDet's backbones use 1e-3."
        )


def require_a_use(
    loaded: Sequence[keras.Layer], unpublished: Sequence[keras.Layer], epsilon: float
) -> None:
    """Refuses an epsilon that only a published network could take, and that is not its own."""
    own = sorted({layer.epsilon for layer in loaded if isinstance(layer, NORMS)})
    if set(own) - {epsilon} and not any(isinstance(layer, NORMS) for layer in unpublished):
        raise ValueError(
            f"A published network's norms keep the original's epsilons, {own}, so leave out "
            f"`epsilon={epsilon}`."
        )


def require_settable(
    layers: Sequence[keras.Layer], roots: Sequence[keras.Layer], epsilon: float
) -> None:
    """Refuses a change that saving and loading one of the `roots` would undo."""
    if not 0 < epsilon < math.inf:
        raise ValueError(f"`epsilon` must be above 0, but is {epsilon!r}.")
    remade = {layer for root in roots for layer in _made_by_constructors(root)}
    for layer in layers:
        changes = isinstance(layer, NORMS) and layer.epsilon != epsilon
        if changes and layer in remade and not isinstance(layer, BatchNormalization):
            raise ValueError(
                f"{layer.name} has an epsilon of {layer.epsilon}, and a saved model would not keep "
                f"{epsilon}, since the class around it makes it anew. Give it the source's "
                "`epsilon` there."
            )


def _made_by_constructors(layer: keras.Layer) -> Iterator[keras.Layer]:
    """The layers inside whose own configs are not part of this one's."""
    wrappers = keras.Sequential, keras.Function, keras.layers.Wrapper, Pointwise
    if isinstance(layer, wrappers):
        for part in parts_of(layer).values():
            yield from _made_by_constructors(part)
    else:
        yield from all_layers(layer)[1:]


def set_all(layers: Sequence[keras.Layer], roots: Sequence[keras.Layer], epsilon: float) -> None:
    for layer in layers:
        if isinstance(layer, BatchNormalization):
            layer.tie_epsilon_to_weights(epsilon)
        elif isinstance(layer, NORMS):
            layer.epsilon = epsilon
            revisions.note_one()
    for model in (inner for root in roots for inner in all_layers(root)):
        if isinstance(model, keras.Model):  # A stock one would keep its old traces.
            model.train_function = model.test_function = model.predict_function = None
