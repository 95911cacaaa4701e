# Builds the conda package.
channels: [conda-forge]
dependencies:
  - rattler-build
