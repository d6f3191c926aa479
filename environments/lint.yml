# The tools of ./run lint, pinned so that a new release doesn't change what passes.
name: emmex-lint
channels:
  - conda-forge
dependencies:
  - clang-format=22.*
  - clang-tools=22.*
  - clang-22  # The compiler's own headers, which clang-tidy reads.
  - python=3.13.*
  - pip
  - pip:
      - mypy==2.3.*
      - numpy==2.4.*
      - ruff==0.16.*
