# Apache MXNet's 2.0 beta, with what its own unit tests import.
name: emmex-stock2
channels:
  - conda-forge
dependencies:
  - python=3.11.*
  - libgcc  # The wheel expects libquadmath and libgomp.
  - libgomp
  - pip
  - pip:
      - mxnet==2.0.0b1
      - numpy==1.23.5
      - scipy==1.10.1
      - opencv-python-headless==4.10.*
      - h5py==3.11.*
      - mock
      - packaging
      - pytest==7.*  # Its tests use what pytest 8 removed.
      - setuptools<80
