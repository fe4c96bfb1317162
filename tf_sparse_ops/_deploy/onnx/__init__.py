"""Exports a model to ONNX. Start reading at `export.py`.

Nothing here imports ONNX Runtime, whose official builds send telemetry once they are loaded.
"""
