# A peer in the benchmark.
name: emmex-pytorch
channels:
  - conda-forge
dependencies:
  - python=3.13.*
  - pytorch=2.10.*=cpu_mkl*
  - numpy
