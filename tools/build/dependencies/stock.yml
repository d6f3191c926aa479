# Apache MXNet, an oracle and a peer in the benchmark, with what its own unit tests import. It needs
# these old versions.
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
      - scipy==1.10.1
      - opencv-python-headless==4.10.*
      - h5py==3.11.*
      - huggingface_hub
      - safetensors
      - pillow
      - nose==1.3.7
      - mock
      - packaging
      - pytest
