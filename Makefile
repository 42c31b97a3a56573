PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

SOURCES := pyproject.toml constraints.txt core/CMakeLists.txt $(wildcard core/src/*.?pp core/src/*/*)

.PHONY: demo fuzz lint pytest test test-builds

demo: .venv/installed
	$(BIN)/python examples/tour.py

# The linters use one core, so they run beside the tests.
test: .venv/installed-dev
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(wildcard core/*/*.?pp core/*/*/*.?pp)
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 --dist worksteal \
		--ignore tests/records/test_core_builds.py

# The core for Arm and under sanitizers. docs/core.md lists the tools that these need.
test-builds: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 tests/records/test_core_builds.py

# Needs Clang with libFuzzer.
FUZZ_SECONDS ?= 600
FUZZ_MODEL ?= tests/released/fine-tuned
FUZZ_FLAGS := -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	-fno-sanitize-coverage=trace-cmp
fuzz: .venv/installed-dev
	CXX=clang++ $(BIN)/cmake -DCMAKE_CXX_FLAGS="$(FUZZ_FLAGS)" \
		-S core -B build/fuzz -DSENTCOMP_MODULE=OFF -DSENTCOMP_FUZZER=ON
	$(BIN)/cmake --build build/fuzz
	$(BIN)/python tests/support/core_files.py $(FUZZ_MODEL) build/fuzz/model
	mkdir -p build/fuzz/corpus
	SENTCOMP_ARRAY_FILE=build/fuzz/model build/fuzz/fuzzer -max_total_time=$(FUZZ_SECONDS) \
		-max_len=48 -artifact_prefix=build/fuzz/ build/fuzz/corpus

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(SOURCES) | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	$(PIP) --editable .
	touch $@

.venv/installed-dev: $(SOURCES) | $(BIN)/python
	@echo "Installing into .venv with the test tools; the first time takes a few minutes."
	$(PIP) --editable '.[dev]'
	touch .venv/installed $@
