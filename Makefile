# Each target installs what it lacks, then builds with CMake's release preset.
#
#   make demo   [MODEL=file [INPUT=file] [LABELS=file] [ARGS="--mean 0 --std 255"]]
#   make data   downloads the public models and inputs that the tests and benchmarks use
#   make test   [ARGS="pytest's arguments"]
#   make test-arm [PRESETS=aarch64] [SEEDS=2]
#   make test-opencl [GRAPHS=6]
#   make test-oclgrind [FILTER="GoogleTest's filter"]
#   make test-packages [ARGS="pytest's arguments"]
#   make test-toolchains [TOOLCHAINS="oldest gcc clang"]
#   make test-wheels [ARGS="pytest's arguments"]
#   make test-large [MODELS=folder] [ARGS="pytest's arguments"]
#   make test-sanitizers [ARGS="pytest's arguments"]
#   make test-threads
#   make fuzz   [FUZZERS="models graphs inputs nnapi"] [SECONDS=1800]
#   make fuzz-quick
#   make bench  [MODELS=folder] [ARGS="suite --rounds 5", or "model.onnx"]
#   make bench-billion [ARGS="--threads 2"]
#   make bench-kernels
#   make bench-functions
#   make bench-operators [ARGS="Reduce --rounds 5"]
#   make bench-sweep [ARGS="grouped sound --seed 1"]
#   make bench-plugins [ARGS="model.onnx"]
#   make bench-packages [ARGS="rapidocr --rounds 1"]
#   make bench-nnapi
#   make bench-reliability [ARGS="damage memory length"]
#   make bench-arm-loops
#   make wheels [ARCHITECTURES="x86_64 aarch64"]
#   make lint   [ARGS="--since origin/main", or files]
#   make docs   writes docs/operators.md from the importers' tables

JOBS ?= $(shell nproc)
VENV ?= build/venv
CMAKE_FLAGS ?=
MODELS ?= build/models
GRAPHS ?= 6
PRESETS ?= aarch64 armhf
FUZZERS ?= models graphs inputs nnapi
SECONDS ?= 1800
FILTER ?= Opencl.*:-*EachTiling
TOOLCHAINS ?= oldest gcc clang
ARCHITECTURES ?= x86_64 aarch64

BUILD := build/release
PYTHON := $(abspath $(VENV))/bin/python
ASAN = $$(clang-19 -print-file-name=libclang_rt.asan-$$(uname -m).so)
FUZZ := $(abspath build/fuzz)
DATA = $$(PYTHONPATH=bench python3 -c "from oracle import data; print(data.FOLDER)")
# The structured fuzzer starts from the same files as that of the importers.
seeds_of = $(FUZZ)/seeds/$(subst graphs,models,$1)

BUILD_PACKAGES := g++ cmake ninja-build flatbuffers-compiler libflatbuffers-dev libprotozero-dev \
                  libfmt-dev libcli11-dev nlohmann-json3-dev libstb-dev libgtest-dev libgmock-dev \
                  opencl-c-headers pkg-config libsndfile1-dev libsoxr-dev libwebp-dev libtiff-dev \
                  libzip-dev libyaml-cpp-dev
PYTHON_PACKAGES := python3-dev python3-venv
OPENCL_PACKAGES := ocl-icd-libopencl1 pocl-opencl-icd
TEST_PACKAGES := $(OPENCL_PACKAGES) chromium dpkg-dev ffmpeg file pkg-config
CLANG_PACKAGES := clang-19 libclang-rt-19-dev llvm-19
LINT_PACKAGES := git clang-format-19 clang-tidy-19
CROSS_PACKAGES_aarch64 := g++-aarch64-linux-gnu qemu-user
CROSS_PACKAGES_armhf := g++-arm-linux-gnueabihf qemu-user

ifndef MODEL
MODEL := examples/shapes/shapes.onnx
INPUT ?= examples/shapes/star.png
LABELS ?= examples/shapes/labels.txt
endif
# The shell leaves the ~ in MODEL=~/file alone.
quoted = "$(if $(filter ~/%,$(firstword $1)),$(HOME)$(patsubst ~%,%,$1),$1)"
DEMO_ARGS := $(call quoted,$(MODEL)) $(if $(INPUT),-i $(call quoted,$(INPUT))) $(ARGS)

GENERATED_tflite := $(foreach network,mobilenet_v1 mobilenet_v2 mobilenet_v3_small efficientnet_b0 \
                      resnet50,$(network)_f32.tflite $(network)_int8.tflite)
GENERATED_onnx := $(addsuffix _f32.onnx,mobilenet_v2 efficientnet_b0 resnet50 convnext_tiny r3d18 \
                    minilm_l6)
lacks_models = $(filter-out $(notdir $(wildcard $(MODELS)/*)),$(GENERATED_$1))

.PHONY: demo data test test-opencl test-oclgrind test-arm test-packages test-toolchains test-wheels \
        test-sanitizers test-threads test-large fuzz fuzz-quick wheels bench bench-billion \
        bench-kernels bench-functions bench-operators bench-sweep bench-plugins bench-packages \
        bench-nnapi bench-reliability bench-arm-loops lint docs command everything sanitized \
        generated-models sequence-models language-models export-language-models python-packages clean
.NOTPARALLEL:

demo: command
	$(BUILD)/bin/fuselet run $(DEMO_ARGS) $(if $(LABELS),--labels $(call quoted,$(LABELS))) --plan
	$(BUILD)/bin/fuselet bench $(DEMO_ARGS)

data:
	@scripts/install_packages.sh python3 ca-certificates
	python3 bench/download.py

test: export FUSELET_FUZZ_SEEDS = $(FUZZ)/seeds
test: everything
	@scripts/install_packages.sh $(TEST_PACKAGES)
	ctest --preset release --parallel $(JOBS)
	"$(PYTHON)" -m pytest $(ARGS)

test-opencl: export FUSELET_TEST_OPENCL_GRAPHS = $(GRAPHS)
test-opencl: export FUSELET_TEST_NNAPI_STEP = 1
test-opencl: everything
	@scripts/install_packages.sh $(OPENCL_PACKAGES)
	ctest --preset release --parallel $(JOBS) --timeout 0 --tests-regex opencl
	"$(PYTHON)" -m pytest tests/python/test_opencl_models.py tests/python/nnapi_runtime $(ARGS)

# Oclgrind interprets the kernels, and logs each access out of bounds, race and divergent barrier.
test-oclgrind: everything
	@scripts/install_packages.sh oclgrind ocl-icd-libopencl1
	rm -f $(BUILD)/oclgrind.log
	OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so OCLGRIND_LOG=$(BUILD)/oclgrind.log \
	  OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 OCLGRIND_LOCAL_MEM_SIZE=262144 \
	  $(BUILD)/tests/fuselet_tests --gtest_brief=1 --gtest_filter='$(FILTER)'
	@! grep . $(BUILD)/oclgrind.log

test-arm: everything $(addprefix cross-,$(PRESETS))
	for preset in $(PRESETS); do \
	  FUSELET_TEST_SEEDS=$(SEEDS) ctest --preset $$preset --parallel $(JOBS) || exit; \
	done
	FUSELET_ARM_PRESETS="$(PRESETS)" "$(PYTHON)" -m pytest tests/arm $(ARGS)

cross-%:
	@scripts/install_packages.sh $(BUILD_PACKAGES) $(CROSS_PACKAGES_$*)
	cmake --preset $* --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset $* --parallel $(JOBS)

test-packages: everything
	@scripts/install_packages.sh $(TEST_PACKAGES) git $(CLANG_PACKAGES)
	"$(PYTHON)" -m pytest tests/packages $(ARGS)

test-toolchains:
	@scripts/install_packages.sh $(BUILD_PACKAGES) jq
	for toolchain in $(TOOLCHAINS); do scripts/check_toolchain.sh $$toolchain || exit; done

wheels:
	@scripts/install_packages.sh $(BUILD_PACKAGES) jq
	for architecture in $(ARCHITECTURES); do \
	  CMAKE_FLAGS="$(CMAKE_FLAGS)" scripts/make_wheels.sh $$architecture || exit; \
	done

test-wheels: wheels $(VENV)/test.installed
	@scripts/install_packages.sh qemu-user
	FUSELET_WHEELS="$(ARCHITECTURES)" "$(PYTHON)" -m pytest tests/wheels $(ARGS)

sanitized: $(VENV)/test.installed
	@scripts/install_packages.sh $(CLANG_PACKAGES) $(TEST_PACKAGES)
	cmake --preset sanitizers --log-level=WARNING -DFUSELET_PYTHON=ON -DPython_EXECUTABLE="$(PYTHON)" \
	  -DCMAKE_BUILD_RPATH="$$(dirname $(ASAN))" $(CMAKE_FLAGS)
	cmake --build --preset sanitizers --parallel $(JOBS)

# Python is not built with the sanitizers, and frees little at exit. The library path is for the
# linker, in the tests that compile a program. pytest's usual capture would swallow a report.
test-sanitizers: export FUSELET_BUILD_DIR = build/sanitizers
test-sanitizers: export LSAN_OPTIONS = suppressions=$(abspath tests/support/leaks.txt)
test-sanitizers: sanitized
	ctest --preset sanitizers --parallel $(JOBS) --timeout 0
	LD_PRELOAD=$(ASAN) LD_LIBRARY_PATH=$$(dirname $(ASAN)) ASAN_OPTIONS=detect_leaks=0 \
	  "$(PYTHON)" -m pytest --capture=sys -m "not footprint" $(ARGS)

test-threads:
	@scripts/install_packages.sh $(BUILD_PACKAGES)
	cmake --preset threads --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset threads --parallel $(JOBS) --target fuselet_tests
	build/threads/tests/fuselet_tests --gtest_brief=1 --gtest_filter='*Thread*:Session*:Executor*'

$(FUZZ)/seeds:
	$(MAKE) test

fuzz-quick: everything | $(FUZZ)/seeds
	cd $(FUZZ) $(foreach name,$(FUZZERS),&& ../release/bin/fuzz_$(name) -runs=20000 $(call seeds_of,$(name)))

# A finding is saved in build/fuzz, and what was learnt stays there for the next time.
fuzz: sanitized | $(FUZZ)/seeds
	cd $(FUZZ) && mkdir -p $(FUZZERS) $(foreach name,$(FUZZERS),\
	  && LD_PRELOAD=$(ASAN) ../sanitizers/bin/fuzz_$(name) \
	  -max_total_time=$(SECONDS) -timeout=20 -malloc_limit_mb=256 -max_len=8192 \
	  $(name) $(call seeds_of,$(name)))

test-large: everything data generated-models language-models sequence-models \
            $(MODELS)/detectors/yolo11n_int8.onnx
	FUSELET_LARGE_MODELS="$(MODELS)" "$(PYTHON)" -m pytest tests/large $(ARGS)

generated-models: $(foreach format,tflite onnx,$(if $(call lacks_models,$(format)),generate-$(format)))

# The generator writes all networks of a format, of which only the missing ones are kept. Its
# frameworks stay out of the tests' environment.
generate-%: python-packages data
	python3 -m venv build/$@
	build/$@/bin/pip install --quiet --requirement scripts/requirements/generate_$*.txt
	build/$@/bin/python bench/make_networks.py $* build/$@/models
	mkdir -p "$(MODELS)"
	mv $(addprefix build/$@/models/,$(call lacks_models,$*)) "$(MODELS)"

$(MODELS)/detectors/yolo11n_int8.onnx: | python-packages data
	python3 -m venv build/export-detectors
	build/export-detectors/bin/pip install --quiet --requirement scripts/requirements/export_detectors.txt
	build/export-detectors/bin/python scripts/export_detectors.py "$(@D)" \
	  $(foreach name,cat coffee astronaut,"$(DATA)/inputs/$(name).png")

# The tool skips the models that it has already made.
sequence-models: $(VENV)/test.installed
	"$(PYTHON)" bench/make_sequence_models.py "$(MODELS)/sequences" minilm piper bilstm

LANGUAGE_MODELS := smollm2 smollm2_genai_int4 smollm2_gguf whisper_tiny kokoro
language-models: $(if $(filter-out $(wildcard $(MODELS)/sequences/*/.done),\
                                   $(LANGUAGE_MODELS:%=$(MODELS)/sequences/%/.done)),export-language-models)

export-language-models: python-packages
	python3 -m venv build/$@
	build/$@/bin/pip install --quiet --requirement scripts/requirements/export_language.txt
	build/$@/bin/python bench/make_sequence_models.py "$(MODELS)/sequences" $(LANGUAGE_MODELS)

# Only some parts need models to be made, and with no part named all run.
BENCH_WORDS := $(or $(filter suite others start scaling shapes language %.onnx %.tflite,$(ARGS)),\
                    suite shapes language)
bench: everything data $(VENV)/bench.installed $(if $(filter suite start,$(BENCH_WORDS)),generated-models) \
       $(if $(filter shapes,$(BENCH_WORDS)),sequence-models) \
       $(if $(filter language,$(BENCH_WORDS)),language-models $(VENV)/llama.installed)
	PYTHONPATH=$(BUILD)/python "$(PYTHON)" bench/peers.py $(ARGS) --generated "$(MODELS)"

bench-billion: everything
	PYTHONPATH=$(BUILD)/python "$(PYTHON)" bench/billion.py $(ARGS)

bench-kernels:
	@scripts/install_packages.sh $(BUILD_PACKAGES)
	cmake --preset release --log-level=WARNING -DFUSELET_KERNEL_BENCH=ON $(CMAKE_FLAGS)
	cmake --build --preset release --parallel $(JOBS) --target fuselet_kernel_bench
	$(BUILD)/bin/fuselet_kernel_bench

bench-functions: everything $(VENV)/bench.installed
	PYTHONPATH=$(BUILD)/python "$(PYTHON)" bench/functions.py
	$(BUILD)/bin/fuselet_overhead_bench

bench-sweep: everything $(VENV)/bench.installed
	PYTHONPATH=$(BUILD)/python "$(PYTHON)" bench/sweep.py $(ARGS)

bench-operators: everything
	PYTHONPATH=$(BUILD)/python "$(PYTHON)" bench/operators.py $(ARGS)

bench-plugins: everything data
	PYTHONPATH=$(BUILD)/python "$(PYTHON)" bench/plugins.py $(ARGS)

# The packages stay out of the tests' environment.
bench-packages: everything data sequence-models language-models
	python3 -m venv build/quick-starts
	build/quick-starts/bin/pip install --quiet --requirement scripts/requirements/quick_starts.txt
	PYTHONPATH=$(BUILD)/python build/quick-starts/bin/python bench/quick_starts.py $(ARGS) \
	  --models "$(MODELS)"

bench-nnapi: everything data generated-models
	PYTHONPATH=$(BUILD)/python "$(PYTHON)" bench/nnapi.py "$(MODELS)/mobilenet_v2_f32.tflite" \
	  "$(DATA)/models/mobilenet_v2_224_int8.tflite"

bench-reliability: everything data
	PYTHONPATH=$(BUILD)/python "$(PYTHON)" bench/reliability.py $(ARGS)

bench-arm-loops: cross-aarch64
	@scripts/install_packages.sh python3 llvm-19
	python3 bench/arm_loops.py

# clang-tidy needs the compile commands and the generated headers. The cross build adds the code for
# Arm, and has whole folders as one file, which is quicker to check.
lint: everything cross-aarch64 $(VENV)/lint.installed
	@scripts/install_packages.sh $(LINT_PACKAGES)
	"$(PYTHON)" scripts/lint.py --jobs $(JOBS) $(ARGS)

docs: everything
	$(BUILD)/tests/operators_page docs/operators.md

command:
	@scripts/install_packages.sh $(BUILD_PACKAGES)
	cmake --preset release --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset release --parallel $(JOBS) --target fuselet_cli

everything: $(VENV)/test.installed
	cmake --preset release --log-level=WARNING -DBUILD_TESTING=ON -DFUSELET_PYTHON=ON \
	  -DFUSELET_KERNEL_BENCH=ON -DPython_EXECUTABLE="$(PYTHON)" $(CMAKE_FLAGS)
	cmake --build --preset release --parallel $(JOBS)

python-packages:
	@scripts/install_packages.sh $(BUILD_PACKAGES) $(PYTHON_PACKAGES)

# GCC 12 takes the stores that configure AMX in llama.cpp for dead, and the peer then crashes.
$(VENV)/llama.installed: export CXXFLAGS += -fno-tree-dse -fno-dse

$(VENV)/%.installed: scripts/requirements/%.txt | python-packages
	test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	"$(PYTHON)" -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

clean:
	rm -rf build
