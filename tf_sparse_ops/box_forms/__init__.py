"""Converts other tools' boxes to ours. Ours are OpenPCDet's, so its boxes need no conversion."""

from tf_sparse_ops.box_forms.conversions import from_kitti, from_mmdetection3d, from_nuscenes

__all__ = ["from_kitti", "from_mmdetection3d", "from_nuscenes"]
