"""The ONNX models with open dimensions, as PyTorch builds and exports them."""
