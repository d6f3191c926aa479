# The newest Python that the package is tested on. The tests make virtual environments from it.
name: emmex-newest
channels:
  - conda-forge
dependencies:
  - python=3.15.*=*_cp315
  - pip
