# Test runners, real servers and independent oracles.
channels: [conda-forge]
dependencies:
  - cmocka
  - python 3.12.*
  - pip
  - pytest
  - pytest-xdist
  - pytest-timeout
  - h3-py
  - numpy
  - pandas
  - polars
  - pyarrow
  - python-duckdb
  - valkey-server
  - redis-py
  - openjdk 21.*
  - maven
  - python-confluent-kafka
  - selenium
  - pyspark
  - scikit-build-core
  - mypy
  - pip:
      - auditwheel
      - patchelf
