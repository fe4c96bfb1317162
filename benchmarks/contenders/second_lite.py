"""second_lite in spconv and PyTorch, with its published weights.

It is given voxels, and stops at the heads' outputs, so its times leave out voxelization, decoding
and NMS.
"""

import numpy as np
import spconv.pytorch as spconv
import torch
from torch import nn

from benchmarks import workloads

VOXEL = np.array([0.1, 0.05, 0.05])  # Its axes are z, y, x.
MIDDLE = [
    (3, 16, 3, 2, 1),
    (16, 32, 3, 2, 1),
    (32, 64, 3, 2, (0, 1, 1)),
    (64, 64, (3, 1, 1), (2, 1, 1), 0),
]


def _network():
    middle, neck = [], []
    for settings in MIDDLE:
        middle += [
            spconv.SparseConv3d(*settings, bias=False),
            nn.BatchNorm1d(settings[1], 1e-3),
            nn.ReLU(),
        ]
    convolutions = [nn.Conv2d(128, 128, 3, padding=1, bias=False) for _ in range(6)]
    for conv in [*convolutions, nn.ConvTranspose2d(128, 128, 1, bias=False)]:
        neck += [conv, nn.BatchNorm2d(128, 1e-3), nn.ReLU()]
    heads = nn.ModuleList(nn.Conv2d(128, 8 * numbers, 1) for numbers in (4, 7, 2))
    network = nn.ModuleList([spconv.SparseSequential(*middle), nn.Sequential(*neck), heads])

    # The modules are in the published order, but spconv 2 has its kernels' outputs first.
    published = [
        values
        for values in np.load(workloads.kitti_path("second_lite.npz")).values()
        if values.ndim
    ]
    weights = [weight for weight in network.state_dict().values() if weight.ndim]
    for weight, values in zip(weights, published, strict=True):
        weight.copy_(torch.from_numpy(np.moveaxis(values, -1, 0) if values.ndim == 5 else values))
    return network.eval()


def forward(all_round):
    """Its published range lies ahead of the sensor. `all_round` adds as much behind."""
    low, high = np.array([-3, -32, -52.8 if all_round else 0]), np.array([1, 32, 52.8])
    sweep = workloads.whole_sweep()
    sweep = sweep[np.all((sweep[:, 2::-1] >= low) & (sweep[:, 2::-1] < high), 1)]
    voxels, first = np.unique((sweep[:, 2::-1] - low) // VOXEL, axis=0, return_index=True)
    x, y, z, reflectance = sweep[first].T
    features = torch.from_numpy(np.column_stack([np.hypot(x, y), z, reflectance]))
    indices = torch.from_numpy(np.pad(voxels, [(0, 0), (1, 0)]).astype(np.int32))
    extent = (np.round((high - low) / VOXEL).astype(int) + np.array([1, 0, 0])).tolist()
    middle, neck, heads = _network()

    @torch.no_grad()
    def step():
        image = middle(spconv.SparseConvTensor(features, indices, extent, 1)).dense()
        image = neck(image.flatten(1, 2))
        return [head(image) for head in heads]

    return step
