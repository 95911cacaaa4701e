# Build with: rattler-build build --recipe recipe --channel conda-forge
package:
  name: hexshift
  version: 0.1.1

source:
  path: ..

build:
  number: 0
  skip: not linux
  script:
    - cmake -G Ninja -B build-conda -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_PREFIX_PATH="$PREFIX"
      -DCMAKE_INSTALL_LIBDIR=lib
    - cmake --build build-conda
    - cmake --install build-conda
    # Their headers are compiled in. The other libraries stay in their own packages.
    - cmake -DPREFIX="$PREFIX" -DPACKAGES=xxhash,simdjson -DTO=build-licences -P cmake/Licences.cmake

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - sysroot_${{ target_platform }} 2.28.*
    - cmake >=3.25
    - ninja
  host:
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
  run:
    - __glibc >=2.28
    - ${{ pin_compatible('h3') }}
    - ${{ pin_compatible('lmdb') }}
    - ${{ pin_compatible('libduckdb') }}
    - ${{ pin_compatible('libadbc-driver-manager') }}

tests:
  - script:
      - hexshift generate --events 20000 --output day.parquet
      - hexshift profile day.parquet
      - hexshift init --store state --resolution 7
      - hexshift consume day.parquet --store state
      - hexshift migrate start --to 8 --store state
      - hexshift migrate run --store state
      - hexshift migrate finish --store state
      - hexshift verify day.parquet --store state

about:
  summary: Choose the H3 resolution of a Kafka stream, and move its live state there
  license: Apache-2.0
  license_file: [LICENSE, build-licences/]
