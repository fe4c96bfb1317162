"""The name that each layer of a published network has in the original's state dict."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import keras

from tf_sparse_ops import models
from tf_sparse_ops.models.blocks import ConvBlock, ResidualBlock
from tf_sparse_ops.models.published.mink_parts import MinkNetwork
from tf_sparse_ops.models.published.transformer_network import TransformerNetwork
from tf_sparse_ops.models.published.transformer_parts import Blocks
from tf_sparse_ops.models.state_dicts.layouts import OPENPCDET, POINTCEPT, TORCHSPARSE

Modules = Iterator[tuple[str, keras.Layer]]


class Original(NamedTuple):
    library: str
    modules: dict[str, keras.Layer]
    holder: str = ""  # The prefix that its keys have in the checkpoint of a whole model.
    unread: tuple[str, ...] = ()  # The prefixes of weights that the original has but never uses.


def original_of(model: Any) -> Original | None:
    """`None` for anything but a published network."""
    if isinstance(model, models.MinkUNet):
        return Original(TORCHSPARSE, dict(_mink(model)), unread=("point_transforms.",))
    if isinstance(model, models.SPVCNN):
        return Original(TORCHSPARSE, dict(_spvcnn(model)))
    if isinstance(model, models.VoxelBackbone8x):
        return Original(OPENPCDET, dict(_voxel_backbone(model)), "backbone_3d.")
    if isinstance(model, models.PointTransformerV3):
        return Original(POINTCEPT, dict(_transformer(model, "cpe")), "backbone.")
    if isinstance(model, models.LitePT):
        return Original(POINTCEPT, dict(_transformer(model, "conv")), "backbone.")
    return None


def _unit(name: str, block: ConvBlock, first: int = 0) -> Modules:
    """A convolution and its batch norm, which follow each other in a `Sequential`."""
    yield f"{name}.{first}", block.conv
    yield f"{name}.{first + 1}", block.norm


def _residual(name: str, block: ResidualBlock) -> Modules:
    yield from _unit(f"{name}.net", block.first)
    yield from _unit(f"{name}.net", block.second, 3)
    if block.shortcut is not None:
        yield from _unit(f"{name}.downsample", block.shortcut)


def _mink(model: MinkNetwork) -> Modules:
    yield from _unit("stem", model.stem[0])
    yield from _unit("stem", model.stem[1], 3)
    for number, stage in enumerate([model.stage1, model.stage2, model.stage3, model.stage4], 1):
        yield from _unit(f"stage{number}.0.net", stage.down)
        yield from _residual(f"stage{number}.1", stage.first)
        yield from _residual(f"stage{number}.2", stage.second)
    for number, up in enumerate([model.up1, model.up2, model.up3, model.up4], 1):
        yield from _unit(f"up{number}.0.net", up.up)
        yield from _residual(f"up{number}.1.0", up.first)
        yield from _residual(f"up{number}.1.1", up.second)
    yield "classifier.0", model.classifier


def _spvcnn(model: models.SPVCNN) -> Modules:
    yield from _mink(model)
    for index, block in enumerate([model.transform0, model.transform1, model.transform2]):
        yield from _unit(f"point_transforms.{index}", block)


def _voxel_backbone(model: models.VoxelBackbone8x) -> Modules:
    yield from _unit("conv_input", model.conv_input)
    for number, level in enumerate([model.conv1, model.conv2, model.conv3, model.conv4], 1):
        for index, block in enumerate(level):
            yield from _unit(f"conv{number}.{index}", block)
    yield from _unit("conv_out", model.conv_out)


def _transformer_blocks(stage: str, blocks: Blocks, conv_name: str) -> Modules:
    for index, block in enumerate(blocks):
        name = f"{stage}.block{index}"
        if block.convolves:
            yield f"{name}.{conv_name}.0", block.position_conv
            yield f"{name}.{conv_name}.1", block.position_linear
            yield f"{name}.{conv_name}.2", block.position_norm
        else:
            yield f"{name}.norm0.0", block.input_norm
        if block.attends:
            yield f"{name}.norm1.0", block.attention_norm
            yield f"{name}.attn.qkv", block.attention.qkv
            yield f"{name}.attn.proj", block.attention.projection
            yield f"{name}.norm2.0", block.mlp_norm
            yield f"{name}.mlp.0.fc1", block.expand
            yield f"{name}.mlp.0.fc2", block.contract


def _transformer(model: TransformerNetwork, conv_name: str) -> Modules:
    """`conv_name` is what the original calls a block's convolution with its two followers."""
    yield "embedding.stem.conv", model.embedding.conv
    yield "embedding.stem.norm", model.embedding.norm
    for level, stage in enumerate(model.encoder):
        if stage.down is not None:
            yield f"enc.enc{level}.down.proj", stage.down.linear
            yield f"enc.enc{level}.down.norm.0", stage.down.norm
        yield from _transformer_blocks(f"enc.enc{level}", stage.blocks, conv_name)
    for level, stage in enumerate(model.decoder):
        yield from _unit(f"dec.dec{level}.up.proj", stage.project_coarse)
        yield from _unit(f"dec.dec{level}.up.proj_skip", stage.project_skip)
        yield from _transformer_blocks(f"dec.dec{level}", stage.blocks, conv_name)
