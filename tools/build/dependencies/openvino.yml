# A peer in the benchmark.
name: emmex-openvino
channels:
  - conda-forge
dependencies:
  - python=3.13.*
  - pip
  - pip:
      - openvino==2026.5.*
      - nncf
