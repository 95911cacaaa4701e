# The peers that `make bench` measures hexshift against.
channels: [conda-forge]
dependencies:
  - python 3.12.*
  - pip
  - h3-py
  - numpy
  - pandas
  - valkey-server
  - redis-py
  - openjdk 21.*
  - maven
  - python-confluent-kafka
  - scikit-build-core
  - pip:
      - chdb
      - duckdb
      - h3ronpy
      - polars
      - polars-h3
      - pyarrow
