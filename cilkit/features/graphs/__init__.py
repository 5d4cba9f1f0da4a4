"""ONNX graphs that are written by hand, an operator at a time."""
