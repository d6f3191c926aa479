# A peer in the benchmark. It also exports the ONNX files that the other peers run.
name: emmex-pytorch
channels:
  - conda-forge
dependencies:
  - python=3.13.*
  - pytorch=2.10.*=cpu_mkl*
  - numpy
  - pip
  - pip:
      - onnx
