#!/bin/bash
# Builds the portable wheels for x86_64 or aarch64 into dist/, on an x86-64 machine. conda-forge
# supplies compilers that link against glibc 2.28, the Pythons, and the command's libraries.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/conda.sh

arch=$1
platform=linux-${arch/x86_64/64}
work=$PWD/build/wheels/$arch
tools=$work/tools
libraries=$work/libraries
export PATH=$tools/bin:$PATH

conda_environment "$tools" "gxx_impl_$platform=15" "sysroot_$platform=2.28" patchelf "${header_packages[@]}"
link_system_headers "$tools"

# A mirror may lack some of these for Arm. CMake then names the files that the command will not read.
codecs=()
for codec in libsndfile soxr libwebp-base libtiff libzip yaml-cpp; do
  if conda_offers "$platform" $codec; then codecs+=("$codec"); fi
done
conda_environment "$libraries" --platform "$platform" --always-copy "${codecs[@]}" zlib liblzma-devel

# Some of them need a newer C++ runtime than the oldest systems have. Under a name and symbol
# versions of its own, that runtime is bundled like any other library, and clashes with no system's.
runtime=libstdc++-bundled.so.6
"$arch-conda-linux-gnu-strip" -o "$libraries/lib/$runtime" "$libraries/lib/libstdc++.so.6"
patchelf --set-soname $runtime "$libraries/lib/$runtime"
patchelf --replace-needed libstdc++.so.6 $runtime "$libraries"/lib/{libLerc,libyaml-cpp}.so
sed --in-place --follow-symlinks s/GLIBCXX_3/BUNDLED_3/g "$libraries"/lib/{$runtime,libLerc.so,libyaml-cpp.so}

export CXX=$arch-conda-linux-gnu-g++
export LDFLAGS="-static-libstdc++ -Wl,--exclude-libs,ALL -Wl,-rpath-link,$libraries/lib"
export PKG_CONFIG_LIBDIR=$libraries/lib/pkgconfig
export CMAKE_ARGS="-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=$arch \
  -DCMAKE_INCLUDE_PATH=$tools/include -DCMAKE_PROGRAM_PATH=$tools/bin ${CMAKE_FLAGS:-}"
export _PYTHON_HOST_PLATFORM=linux-$arch

# Copies the licences of the packages that the files $2... describe to the folder $1.
copy_licences() {
  for record in "${@:2}"; do
    package=$(jq --raw-output .extracted_package_dir "$record")
    [[ ! -d $package/info/licenses ]] || cp -rL "$package/info/licenses" "$1/$(basename "$record" .json)"
  done
}

# The wheel for 3.12 has the stable ABI, and so serves every later Python too.
for version in 3.10 3.11 3.12; do
  conda_environment "$work/../python$version" "python=$version" pip
  python=$work/../python$version/bin/python
  "$python" -m pip install --quiet --requirement scripts/requirements/wheels.txt
  suffix=.cpython-${version/./}-$arch-linux-gnu.so
  [[ $version != 3.12 ]] || suffix=.abi3.so
  rm -rf "$work/wheel"
  SETUPTOOLS_EXT_SUFFIX=$suffix "$python" -m build --wheel --no-isolation \
    --config-setting build-dir="$work/build" --outdir "$work/wheel"

  "$python" -m wheel unpack --dest "$work/wheel" "$work"/wheel/*.whl
  # The compiler writes its own folder into each binary's search path.
  patchelf --remove-rpath "$work"/wheel/*/{fuselet/*.so,*.data/scripts/fuselet}
  copy_licences "$work"/wheel/*/*.dist-info/licenses "$libraries"/conda-meta/*.json \
    "$tools"/conda-meta/{fmt,flatbuffers,cli11,nlohmann_json}-*.json
  "$python" -m wheel pack --dest-dir "$work/wheel" "$work"/wheel/*/
  AUDITWHEEL_LD_LIBRARY_PATH=$libraries/lib "$python" -m auditwheel repair --wheel-dir dist \
    "$work"/wheel/*.whl
done
