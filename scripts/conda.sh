# Functions for the scripts that take compilers and libraries from conda-forge.

if ! command -v micromamba >/dev/null; then
  echo "This needs micromamba, which https://mamba.readthedocs.io tells how to install." >&2
  exit 1
fi

# Installs the packages $2... in the folder $1, unless an earlier run has.
conda_environment() {
  [[ ! -e $1/.done ]] || return 0
  rm -rf "$1"
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
  touch "$1/.done"
}

# The project's header-only dependencies, at their newest.
header_packages=(fmt flatbuffers cli11 nlohmann_json opencl-headers)

# conda-forge's compilers do not search the system's headers. This gives the environment $1 links
# to those that it lacks.
link_system_headers() {
  for folder in protozero CL CLI; do
    [[ -e $1/include/$folder ]] || ln -s /usr/include/$folder "$1/include"
  done
}

# Whether there is a package $2 for the platform $1.
conda_offers() {
  micromamba search --json --override-channels --channel conda-forge --platform "$@" |
    jq --exit-status '.result.pkgs | length > 0' >/dev/null
}
