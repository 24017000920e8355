# Each target installs what it lacks, then builds with CMake's release preset.
#
#   make demo   [MODEL=file [INPUT=file] [LABELS=file] [ARGS="--mean 0 --std 255"]]
#   make test   [ARGS="pytest's arguments"]
#   make bench  [ARGS="model.onnx --threads 1 2 --rounds 5"]
#   make lint   [ARGS="--since origin/main", or files]

JOBS ?= $(shell nproc)
VENV ?= build/venv
CMAKE_FLAGS ?=

BUILD := build/release
PYTHON := $(abspath $(VENV))/bin/python

BUILD_PACKAGES := g++ cmake ninja-build flatbuffers-compiler libflatbuffers-dev libprotozero-dev \
                  libfmt-dev libcli11-dev nlohmann-json3-dev libstb-dev libgtest-dev libgmock-dev
PYTHON_PACKAGES := python3-dev python3-venv
LINT_PACKAGES := git clang-format-19 clang-tidy-19

ifndef MODEL
MODEL := examples/shapes/shapes.onnx
INPUT ?= examples/shapes/star.png
LABELS ?= examples/shapes/labels.txt
endif
# The shell leaves the ~ in MODEL=~/file alone.
quoted = "$(if $(filter ~/%,$(firstword $1)),$(HOME)$(patsubst ~%,%,$1),$1)"
DEMO_ARGS := $(call quoted,$(MODEL)) $(if $(INPUT),-i $(call quoted,$(INPUT))) $(ARGS)

.PHONY: demo test bench lint command everything python-packages clean
.NOTPARALLEL:

demo: command
	$(BUILD)/bin/fuselet run $(DEMO_ARGS) $(if $(LABELS),--labels $(call quoted,$(LABELS))) --plan
	$(BUILD)/bin/fuselet bench $(DEMO_ARGS)

test: everything
	ctest --preset release --parallel $(JOBS)
	"$(PYTHON)" -m pytest $(ARGS)

bench: everything $(VENV)/bench.installed
	PYTHONPATH=$(BUILD)/python "$(PYTHON)" bench/peers.py $(or $(ARGS),--update docs/performance.md)

# clang-tidy needs the compile commands and the generated headers.
lint: everything $(VENV)/lint.installed
	@scripts/install_packages.sh $(LINT_PACKAGES)
	"$(PYTHON)" scripts/lint.py --jobs $(JOBS) $(ARGS)

command:
	@scripts/install_packages.sh $(BUILD_PACKAGES)
	cmake --preset release --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset release --parallel $(JOBS) --target fuselet_cli

everything: $(VENV)/test.installed
	cmake --preset release --log-level=WARNING -DBUILD_TESTING=ON -DFUSELET_PYTHON=ON \
	  -DPython_EXECUTABLE="$(PYTHON)" $(CMAKE_FLAGS)
	cmake --build --preset release --parallel $(JOBS)

python-packages:
	@scripts/install_packages.sh $(BUILD_PACKAGES) $(PYTHON_PACKAGES)

$(VENV)/%.installed: scripts/requirements/%.txt | python-packages
	test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	"$(PYTHON)" -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

clean:
	rm -rf build
