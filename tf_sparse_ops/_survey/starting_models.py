"""The model that a training starts with: a new one, or one with the weights of another."""

from collections.abc import Sequence
from typing import Any

from tf_sparse_ops._survey.census import Census
from tf_sparse_ops._survey.spellings import COLOURS
from tf_sparse_ops.models.segmenter import Segmenter

# Sensors give these in scales of their own. One gain holds for all of a group.
_GROUPS_WITH_A_GAIN = (("intensity",), COLOURS, ("nir",))


def new_model(names: Sequence[str], census: Census, voxel_size: Any, momentum: float) -> Segmenter:
    moments = census.moments
    fields = list(zip(names, moments.means, moments.deviations, strict=True))
    # Values below 0, such as decibels, are not in proportion to the light.
    positive = [name for index, name in enumerate(names) if not moments.has_negatives(index)]
    groups = [[name for name in group if name in positive] for group in _GROUPS_WITH_A_GAIN]
    model = Segmenter(
        list(census.counts),
        voxel_size,
        fields,
        relative=[group for group in groups if group],
        in_metres=True,
        momentum=momentum,
    )
    return _with_weights(model)


def model_from(base: Segmenter, census: Census, momentum: float) -> Segmenter:
    """It has the files' classes. Those that `base` knows too start with its weights for them."""
    moments, fields = census.moments, list(base.fields)
    for index, (name, mean, deviation) in enumerate(base.fields):
        is_far = name not in base.relative_names and moments.is_far_from(index, mean, deviation)
        if is_far and moments.deviations[index]:
            print(f"`{name}` has another scale in these files, which the new model takes over.")
            fields[index] = name, moments.means[index], moments.deviations[index]
    changes = {"classes": list(census.counts), "fields": fields, "momentum": momentum}
    model = _with_weights(Segmenter(**{**base.arguments(), **changes}))

    *inner, kernel, bias = base.get_weights()
    *_, own_kernel, own_bias = model.get_weights()
    for index, code in enumerate(model.classes):
        if code in base.classes:
            known = base.classes.index(code)
            own_kernel[..., index], own_bias[index] = kernel[..., known], bias[known]
    model.set_weights([*inner, own_kernel, own_bias])
    return model


def _with_weights(model: Segmenter) -> Segmenter:
    model.build([(None, None, 3), (None, None, len(model.fields))])
    return model
