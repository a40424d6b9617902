"""Conversion of models to quantized ONNX, verified against the float model."""
