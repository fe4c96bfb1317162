"""Networks made of this package's layers."""

from tf_sparse_ops.models.detection.detector import Detector
from tf_sparse_ops.models.resnet import ResNet
from tf_sparse_ops.models.second import SecondBackbone
from tf_sparse_ops.models.unet import UNet

__all__ = ["Detector", "ResNet", "SecondBackbone", "UNet"]
