# ONNX's own test cases and checker, and ONNX Runtime as the oracle, for tests/onnx.
name: emmex-onnx
channels:
  - conda-forge
dependencies:
  - python=3.13.*
  - pip
  - pip:
      - onnx==1.24.*
      - onnxruntime==1.32.*
      - huggingface_hub
      - safetensors
      - pytest
