#!/bin/bash
# Builds the library, the command and the plug-ins with one of the compilers and sets of dependencies
# below, with warnings as errors, and classifies the demo's picture.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/conda.sh

case $1 in
  # The least versions, or the oldest above them that conda-forge has.
  oldest) packages=(gxx=11 cmake=3.22 fmt=8.1.1 flatbuffers=2.0.7 nlohmann_json=3.10.5) compiler=g++ ;;
  gcc) packages=(gxx cmake "${header_packages[@]}") compiler=g++ ;;
  clang) packages=(clangxx cmake "${header_packages[@]}") compiler=clang++ ;;
  *) echo "usage: $0 oldest|gcc|clang" >&2; exit 2 ;;
esac

work=$PWD/build/toolchains/$1
conda_environment "$work/tools" "${packages[@]}"
link_system_headers "$work/tools"

export PATH=$work/tools/bin:$PATH
# pkg-config finds nothing there, since the system's libraries do not suit these compilers.
PKG_CONFIG_LIBDIR=$work cmake -S . -B "$work/build" -G Ninja --log-level=ERROR -DBUILD_TESTING=OFF \
  -DFUSELET_WERROR=ON -DCMAKE_CXX_COMPILER=$compiler -DCMAKE_PREFIX_PATH="$work/tools" \
  -DCMAKE_BUILD_RPATH="$work/tools/lib"
cmake --build "$work/build" --parallel "$(nproc)"
"$work/build/bin/fuselet" run examples/shapes/shapes.onnx -i examples/shapes/star.png \
  --labels examples/shapes/labels.txt --json | jq --exit-status '.outputs.scores.labels[0][0].label == "star"'
