# The oracle for TorchScript archives, with the models that the tests save, and a peer in the
# benchmark. It also exports the ONNX files that the other peers run.
name: emmex-pytorch
channels:
  - conda-forge
dependencies:
  - python=3.13.*
  - pytorch=2.10.*=cpu_mkl*
  - torchvision=0.25.*=cpu*
  - transformers=4.57.*
  - numpy
  - pytest
  - pip
  - pip:
      - onnx
