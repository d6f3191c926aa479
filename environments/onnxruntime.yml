# A peer in the benchmark.
name: emmex-onnxruntime
channels:
  - conda-forge
dependencies:
  - python=3.13.*
  - pip
  - pip:
      - onnxruntime==1.32.*
      - onnx
