# Stock MXNet, the oracle of tests/stock and a peer in the benchmark. It needs these old versions.
name: emmex-stock
channels:
  - conda-forge
dependencies:
  - python=3.11.*
  - libgcc  # The wheel expects libquadmath and libgomp.
  - libgomp
  - pip
  - pip:
      - mxnet==1.9.1
      - numpy==1.23.5
      - huggingface_hub
      - safetensors
      - pillow
      - pytest
