# Runs the Python tests that need no MXNet.
name: emmex-test
channels:
  - conda-forge
dependencies:
  - python=3.13.*
  - pip
  - pip:
      - numpy==2.*
      - pillow
      - pytest
