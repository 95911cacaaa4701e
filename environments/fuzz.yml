# libFuzzer comes with clang.
channels: [conda-forge]
dependencies:
  - clangxx 22.*
  - compiler-rt
