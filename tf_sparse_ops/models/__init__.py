"""Networks made of this package's layers."""

from tf_sparse_ops.models.detection.detector import Detector
from tf_sparse_ops.models.published.litept import LitePT
from tf_sparse_ops.models.published.minkunet import MinkUNet
from tf_sparse_ops.models.published.point_transformer import PointTransformerV3
from tf_sparse_ops.models.published.spvcnn import SPVCNN
from tf_sparse_ops.models.published.voxel_backbone import VoxelBackbone8x
from tf_sparse_ops.models.resnet import ResNet
from tf_sparse_ops.models.second import SecondBackbone
from tf_sparse_ops.models.segmenter import Segmenter
from tf_sparse_ops.models.unet import UNet

__all__ = [
    "SPVCNN",
    "Detector",
    "LitePT",
    "MinkUNet",
    "PointTransformerV3",
    "ResNet",
    "SecondBackbone",
    "Segmenter",
    "UNet",
    "VoxelBackbone8x",
]
