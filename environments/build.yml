# What the library and the command need to build and run.
channels: [conda-forge]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - pkg-config
  - h3 >=4.4,<5
  - lmdb
  - libhiredis
  - openssl >=3
  - jansson
  - xxhash
  - libduckdb >=1.5,<2
  - libadbc-driver-manager
  - librdkafka >=2.12
  - simdjson
  - isa-l
  - zstd
  - libmicrohttpd
