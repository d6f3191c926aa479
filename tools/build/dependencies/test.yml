# Runs the Python tests that need no MXNet. ONNX Runtime is an oracle, and a peer in the benchmark.
name: emmex-test
channels:
  - conda-forge
dependencies:
  - python=3.13.*
  - pip
  - pip:
      - numpy==2.*
      - onnx==1.24.*
      - onnxruntime==1.32.*
      - huggingface_hub
      - safetensors
      - pillow
      - pytest
