# Apart from the build environment, where the solver would pick a much older clang.
channels: [conda-forge]
dependencies:
  - clang-tools 22.*
  - clang 22.*  # for the headers that clang-tidy needs
  - ruff
