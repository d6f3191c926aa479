# Apache MXNet with two toolkits that are built on it, for tests/suites/toolkits. GluonCV demands a build of
# OpenCV that clashes with the one in stock.yml.
name: emmex-toolkits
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
      - gluoncv==0.10.5.post0
      - gluonts==0.16.*
      - opencv-python==4.10.*
      - pytest
