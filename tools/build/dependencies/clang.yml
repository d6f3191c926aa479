# The linters, pinned so that a new release doesn't change what passes, and the compiler of the
# builds with sanitizers. GCC has no libFuzzer.
name: emmex-clang
channels:
  - conda-forge
dependencies:
  - clang-22
  - clang-format=22.*
  - clang-tools=22.*
  - compiler-rt22
  - llvm-tools-22  # llvm-symbolizer, which names the frames of a report.
  - python=3.13.*
  - pip
  - pip:
      - mypy==2.3.*
      - numpy==2.4.*
      - ruff==0.16.*
