"""MinkUNet and OpenPCDet's backbone in spconv. They are given voxels, as in spconv.py."""

import numpy as np
import spconv.pytorch as spconv
import torch
from torch import nn

from benchmarks import workloads
from benchmarks.contenders.spconv import block, sites_of, step_of
from benchmarks.workloads import KITTI_BOUNDS, KITTI_VOXEL, UNET_CLASSES, UNET_INPUTS, random


def _same(inputs, outputs, level):
    return spconv.SubMConv3d(inputs, outputs, 3, bias=False, indice_key=f"same{level}")


class _Residual(spconv.SparseModule):
    def __init__(self, inputs, outputs, level):
        super().__init__()
        first, second = block(_same(inputs, outputs, level)), _same(outputs, outputs, level)
        self.main = spconv.SparseSequential(first, second, nn.BatchNorm1d(outputs))
        self.shortcut = nn.Identity()
        if inputs != outputs:
            self.shortcut = nn.Sequential(
                nn.Linear(inputs, outputs, False), nn.BatchNorm1d(outputs)
            )

    def forward(self, x):
        return x.replace_feature(torch.relu_(self.main(x).features + self.shortcut(x.features)))


def _two_residuals(inputs, outputs, level):
    return spconv.SparseSequential(
        _Residual(inputs, outputs, level), _Residual(outputs, outputs, level)
    )


class _MinkUNet(nn.Module):
    def __init__(self):
        super().__init__()
        down, up = (32, 32, 64, 128, 256), (96, 96, 128, 256, 256)  # By level.
        self.stem = spconv.SparseSequential(
            block(_same(UNET_INPUTS, 32, 0)), block(_same(32, 32, 0))
        )
        self.stages, self.ups, self.joins = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for level in range(4):
            key = {"indice_key": f"down{level}", "bias": False}
            halve = block(spconv.SparseConv3d(down[level], down[level], 2, 2, **key))
            blocks = _two_residuals(down[level], down[level + 1], level + 1)
            self.stages.append(spconv.SparseSequential(halve, blocks))
            self.ups.append(block(spconv.SparseInverseConv3d(up[level + 1], up[level], 2, **key)))
            self.joins.append(_two_residuals(up[level] + down[level], up[level], level))
        self.classifier = nn.Linear(up[0], UNET_CLASSES)

    def forward(self, x):
        skips = [self.stem(x)]
        for stage in self.stages:
            skips.append(stage(skips[-1]))
        x = skips.pop()
        for up, join in zip(self.ups[::-1], self.joins[::-1], strict=True):
            x = up(x)
            x = join(x.replace_feature(torch.cat([x.features, skips.pop().features], 1)))
        return self.classifier(x.features)


def _backbone():
    blocks = [block(_same(UNET_INPUTS, 16, 0)), block(_same(16, 16, 0))]
    for level, (inputs, outputs, padding) in enumerate(
        [(16, 32, 1), (32, 64, 1), (64, 64, (0, 1, 1))], 1
    ):
        blocks.append(block(spconv.SparseConv3d(inputs, outputs, 3, 2, padding, bias=False)))
        blocks += [block(_same(outputs, outputs, level)) for _ in range(2)]
    blocks.append(block(spconv.SparseConv3d(64, 128, (3, 1, 1), (2, 1, 1), bias=False)))
    return spconv.SparseSequential(*blocks, spconv.ToDense())


def _kitti_sites(scan):
    """As OpenPCDet has them: z, y, x, within its range, and with a spare layer of height."""
    points, (low, high) = workloads.points(scan), KITTI_BOUNDS
    inside = points[np.all((points >= low) & (points < high), 1)]
    voxels = np.unique(np.floor((inside - low) / KITTI_VOXEL).astype(np.int32)[:, ::-1], axis=0)
    return torch.from_numpy(np.pad(voxels, [(0, 0), (1, 0)])), [41, 1600, 1408]


def network(name, scan, training):
    is_backbone = name == "VoxelBackbone8x"
    indices, extent = _kitti_sites(scan) if is_backbone else sites_of(scan)
    features = torch.from_numpy(random(len(indices), UNET_INPUTS))
    labels = torch.from_numpy(workloads.labels(scan)[: len(indices)])
    model = (_backbone() if is_backbone else _MinkUNet()).train(training)
    return step_of(
        lambda: model(spconv.SparseConvTensor(features, indices, extent, 1)),
        torch.mean if is_backbone else lambda logits: nn.functional.cross_entropy(logits, labels),
        model.parameters(),
        training,
    )
