name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      matrix:
        architecture: [x86_64, aarch64]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Build the wheels, and test them
        run: make test-wheels ARCHITECTURES=${{ matrix.architecture }} CMAKE_FLAGS=-DFUSELET_FETCH_stb=ON
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.architecture }}
          path: dist/*.whl

  wheels-on-arm:
    needs: wheels
    runs-on: ubuntu-24.04-arm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: wheels-aarch64
          path: dist
      - name: Import the package, and run a model on a sound
        run: |
          make data
          python3 -m venv build/clean
          build/clean/bin/pip install dist/*-abi3-*.whl
          build/clean/bin/python -c "import fuselet; fuselet.load('examples/shapes/shapes.onnx')"
          build/clean/bin/fuselet run build/data/models/yamnet_wav_int8.tflite \
            -i build/data/inputs/speech.wav | grep Speech

  packages:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:12
    steps:
      - name: Install Git and make
        run: apt-get update && apt-get install --yes --no-install-recommends git make ca-certificates
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep --fixed-strings "project(fuselet VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - run: make data test CMAKE_FLAGS=-DFUSELET_FETCH_stb=ON
      - run: cpack --config build/release/CPackConfig.cmake -G "DEB;TGZ" -B dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: |
            dist/*.deb
            dist/*.tar.gz

  publish:
    needs: [wheels-on-arm, packages]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Attach the files to the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag \
            --notes "CHANGELOG.md tells what is new, and how to upgrade."
