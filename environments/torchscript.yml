# The oracle for TorchScript archives, with the models that the tests save.
name: emmex-torchscript
channels:
  - conda-forge
dependencies:
  - python=3.13.*
  - pytorch=2.10.*=cpu_mkl*
  - torchvision=0.25.*=cpu*
  - transformers=4.57.*
  - numpy
  - pytest
