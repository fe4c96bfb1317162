"""Times whole steps on a machine with many cores and no TensorFlow, through ONNX Runtime.

`pack` writes the steps where TensorFlow is installed, and `run` times them anywhere.
"""
