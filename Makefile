# Every target creates the conda-forge environments that it needs, under $(ENVS).
ENVS ?= $(CURDIR)/.envs
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

ready = $(foreach name,$(1),$(ENVS)/$(name)/.ready)
using = PATH="$(ENVS)/$(1)/bin:$(ENVS)/build/bin:$$PATH" HEXSHIFT_PREFIX="$(ENVS)/build"
cmake = $(call using,build) cmake
configure = $(cmake) -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=gcc -DCMAKE_CXX_COMPILER=g++ \
	-DCMAKE_PREFIX_PATH="$(ENVS)/build;$(ENVS)/test" -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
with_python = -DHEXSHIFT_PYTHON=ON -DPython_EXECUTABLE="$(ENVS)/$(1)/bin/python"

.PHONY: build build-tests demo demo-kafka test test-sanitized test-threads test-install fuzz lint format bench soak \
	wheel clean

build: $(call ready,build)
	@test -f build/build.ninja || $(configure) -B build
	@$(cmake) --build build

demo: build
	@examples/demo.sh build/hexshift

demo-kafka: build $(call ready,test)
	@$(call using,test) python examples/demo_kafka.py build/hexshift

build-tests: $(call ready,build test)
	@$(configure) -B build -DHEXSHIFT_TESTS=ON $(call with_python,test)
	@$(cmake) --build build

test: build-tests
	$(call using,test) ctest --test-dir build -j 2 --output-on-failure
	$(call using,test) pytest -n 2 --dist loadfile

test-sanitized: $(call ready,build test)
	@$(configure) -B build-sanitized -DHEXSHIFT_TESTS=ON -DHEXSHIFT_SANITIZE=address,undefined
	@$(cmake) --build build-sanitized --target c_tests
	$(call using,test) ctest --test-dir build-sanitized -j 2 --output-on-failure

# Too slow for CI, since each way of installing builds the last commit anew.
test-install: build $(call ready,test package)
	$(call using,test) RATTLER_BUILD="$(ENVS)/package/bin/rattler-build" \
		pytest --timeout 1800 tests/python/test_package.py tests/install/routes.py

# ThreadSanitizer needs fixed addresses, and cannot start under a cap on memory. Its reports go to
# files, since tests kill many commands.
THREADED_C = backends|file_source|profile|state
THREADED = tests/kafka $(addprefix tests/cli/test_,$(addsuffix .py,audit consume_files input profile)) \
	--deselect tests/cli/test_profile.py::test_more_cells_than_memory_holds_are_refused_at_once
test-threads: $(call ready,build test)
	@$(configure) -B build-threads -DHEXSHIFT_TESTS=ON -DHEXSHIFT_SANITIZE=thread
	@$(cmake) --build build-threads --target hexshift c_tests
	@rm -f build-threads/race.*
	export HEXSHIFT="$(CURDIR)/build-threads/hexshift" \
		TSAN_OPTIONS="log_path=$(CURDIR)/build-threads/race suppressions=$(CURDIR)/tests/support/tsan.supp"; \
	$(call using,test) setarch -R sh -c 'ctest --test-dir build-threads --output-on-failure -R "$(THREADED_C)" && pytest $(or $(ONLY),$(THREADED))'; \
	code=$$?; ! grep -s "" build-threads/race.* && exit $$code

# Runs each fuzzer, or those named in ONLY, for FUZZ_SECONDS. Findings appear in build-fuzz.
FUZZ_SECONDS ?= 600
fuzz: $(call ready,build test fuzz)
	@$(configure) -B build-fuzz -DHEXSHIFT_TESTS=ON -DHEXSHIFT_SANITIZE=address,undefined,fuzzer-no-link \
		-DCMAKE_C_COMPILER="$(ENVS)/fuzz/bin/clang" -DCMAKE_CXX_COMPILER="$(ENVS)/fuzz/bin/clang++" --compile-no-warning-as-error
	@$(cmake) --build build-fuzz --target fuzzers
	cd build-fuzz && for name in $(or $(ONLY),$(notdir $(wildcard tests/fuzz/corpus/*))); do \
		mkdir -p corpus/$$name && fuzz/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
			-artifact_prefix=$$name- corpus/$$name ../tests/fuzz/corpus/$$name || exit; done

lint: build-tests $(call ready,lint)
	@$(call using,lint) .ci/lint "$(ENVS)/test/bin/python" $(FILES)

format: $(call ready,lint)
	@$(call using,lint) .ci/lint --format $(FILES)

bench: build $(call ready,bench)
	@test -d build/python/hexshift || $(configure) -B build $(call with_python,bench)
	@$(cmake) --build build --target bench_programs hexshift_python
	$(call using,bench) PYTHONPATH=build/python python bench/run.py $(ONLY)

# Runs consume and watch on a live topic for SOAK_MINUTES, and fails unless their memory is flat.
SOAK_MINUTES ?= 20
soak: build $(call ready,test)
	$(call using,test) python bench/soak.py $(SOAK_MINUTES)

# A wheel that carries its own libraries, so that it needs no conda where it is installed.
WHEEL_DIR ?= dist
wheel: $(call ready,build test)
	@rm -rf build-wheel/plain
	$(cmake) -DPREFIX="$(ENVS)/build" -DPACKAGES=h3,lmdb,libhiredis,jansson,openssl,xxhash \
		-DTO=build-wheel/licences -P cmake/Licences.cmake
	$(call using,test) CC=gcc python -m pip wheel . --quiet --no-deps --no-build-isolation \
		--config-settings cmake.define.HEXSHIFT_LICENCES="$(CURDIR)/build-wheel/licences" \
		--config-settings build-dir=build-wheel --wheel-dir build-wheel/plain
	$(call using,test) auditwheel repair --wheel-dir "$(WHEEL_DIR)" build-wheel/plain/*.whl

clean:
	rm -rf build build-*

$(ENVS)/%/.ready: environments/%.yml
	@test -n "$(CONDA)" || { echo "hexshift builds in a conda-forge environment. Install micromamba" \
		"(https://mamba.readthedocs.io), mamba or conda, or build with plain CMake (see docs/install.md)." >&2; exit 1; }
	@cmp -s $< $@ || { echo "Creating the $* environment in $(@D)"; rm -rf "$(@D)"; \
		"$(CONDA)" env create --yes --quiet --prefix "$(@D)" --file $<; }
	@cp $< $@
