"""spconv's CPU build. It is given voxels, so its times leave voxelization out."""

import numpy as np
import spconv.pytorch as spconv
import torch
from spconv.core import ConvAlgo
from torch import nn

from benchmarks import workloads
from benchmarks.workloads import random

# Its backward pass asks for a CUDA stream even on the CPU.
spconv.ops.get_current_stream = lambda: 0


def sites_of(scan):
    """Shifted by a multiple of the U-Net's whole stride, so that every level has our sites."""
    voxels = workloads.voxels(scan)
    voxels = voxels - voxels.min(0) // 16 * 16
    indices = torch.from_numpy(np.pad(voxels, [(0, 0), (1, 0)]).astype(np.int32))
    return indices, ((voxels.max(0) // 16 + 1) * 16).tolist()


def conv(scan, channels, backward):
    indices, extent = sites_of(scan)
    features = torch.from_numpy(random(len(indices), channels)).requires_grad_(backward)
    layer = spconv.SubMConv3d(channels, channels, 3, bias=False, indice_key="ready")
    ready = layer(spconv.SparseConvTensor(features, indices, extent, 1)).replace_feature(features)

    @torch.set_grad_enabled(backward)
    def step():
        output = layer(ready).features
        return (
            torch.autograd.grad(output, [features, layer.weight], features.detach())
            if backward
            else output
        )

    return step


def rulebook(scan):
    indices, extent = sites_of(scan)
    ones, zeros = [1] * 3, [0] * 3
    return lambda: spconv.ops.get_indice_pairs(
        indices, 1, extent, ConvAlgo.Native, [3] * 3, ones, ones, ones, zeros, subm=True
    )


def block(conv):
    return spconv.SparseSequential(conv, nn.BatchNorm1d(conv.out_channels), nn.ReLU())


class _Level(spconv.SparseModule):
    def __init__(self, inputs, widths):
        super().__init__()
        width, key = widths[0], len(widths)

        def stack(first):
            convs = [
                spconv.SubMConv3d(c, width, 3, bias=False, indice_key=f"same{key}")
                for c in (first, width)
            ]
            return spconv.SparseSequential(*map(block, convs))

        self.encoder, self.below = stack(inputs), None
        if len(widths) > 1:
            self.below = spconv.SparseSequential(
                block(
                    spconv.SparseConv3d(width, widths[1], 2, 2, bias=False, indice_key=f"down{key}")
                ),
                _Level(widths[1], widths[1:]),
                block(spconv.SparseInverseConv3d(widths[1], width, 2, f"down{key}", bias=False)),
            )
            self.decoder = stack(2 * width)

    def forward(self, x):
        x = self.encoder(x)
        if self.below is None:
            return x
        up = self.below(x)
        return self.decoder(up.replace_feature(torch.cat([up.features, x.features], 1)))


def unet(scan, training):
    indices, extent = sites_of(scan)
    features = torch.from_numpy(random(len(indices), workloads.UNET_INPUTS))
    labels = torch.from_numpy(workloads.labels(scan)[: len(indices)])
    body = _Level(workloads.UNET_INPUTS, workloads.UNET_CHANNELS).train(training)
    head = nn.Linear(workloads.UNET_CHANNELS[0], workloads.UNET_CLASSES)
    return step_of(
        lambda: head(body(spconv.SparseConvTensor(features, indices, extent, 1)).features),
        lambda logits: nn.functional.cross_entropy(logits, labels),
        [*body.parameters(), *head.parameters()],
        training,
    )


def step_of(forward, loss_of, parameters, training):
    optimizer = torch.optim.SGD(parameters, 1e-3)

    def step():
        with torch.set_grad_enabled(training):
            output = forward()
        if training:
            optimizer.zero_grad()
            loss_of(output).backward()
            optimizer.step()

    return step
