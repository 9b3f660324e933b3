# What scripts/run, scripts/test and .ci/run share: installing what is missing, and building.
# Sourced by bash. It writes only to stderr, which leaves stdout to the program that is run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${CUTE_BUILD:-$root/build}
jobs=${CUTE_JOBS:-$(nproc)}

say() { echo "cute-mlir: $*" >&2; }
die() {
  say "error: $*"
  exit 1
}

# Debian packages that are still to be installed.
missing=()

need_program() { command -v "$1" >/dev/null || missing+=("$2"); }
need_file() { [[ -e $1 ]] || missing+=("$2"); }

install_missing() {
  ((${#missing[@]})) || return 0
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then
    if [[ -t 0 ]]; then as_root=(sudo "${as_root[@]}"); else as_root=(sudo -n "${as_root[@]}"); fi
  fi
  local advice="install these Debian packages, or their like, and try again: ${missing[*]}"
  command -v apt-get >/dev/null || die "there is no apt-get; $advice"
  command -v "${as_root[0]}" >/dev/null || die "installing needs root; $advice"
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2 || say "could not update the package lists"
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2 </dev/null ||
    die "apt-get failed; $advice"
  missing=()
}

need_build_tools() {
  need_program cc gcc
  need_program c++ g++
  need_program cmake cmake
  need_program ninja ninja-build
  need_program python3 python3
  [[ -z ${MLIR_DIR:-} ]] || return 0
  need_file /usr/lib/llvm-22/lib/cmake/mlir libmlir-22-dev
  need_file /usr/lib/llvm-22/bin/mlir-tblgen mlir-22-tools
  need_file /usr/lib/llvm-22/lib/cmake/llvm llvm-22-dev
  need_file /usr/lib/llvm-22/bin/llvm-tblgen llvm-22
  need_file /usr/lib/llvm-22/bin/FileCheck llvm-22-tools
  need_file /usr/include/zlib.h zlib1g-dev
  need_file /usr/include/zstd.h libzstd-dev
  need_program ld.lld lld
}

need_python_tools() {
  local headers
  headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null) || true
  need_file "$headers/Python.h" python3-dev
  [[ -n ${CUTE_PYTHON:-} ]] || python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
}

# Sets $python to an interpreter that has the packages of a requirements file: $CUTE_PYTHON, or
# that of .venv/.
prepare_python() {
  python=${CUTE_PYTHON:-$root/.venv/bin/python}
  [[ -z ${CUTE_PYTHON:-} ]] || return 0
  if ! "$python" -c 'import pip' 2>/dev/null; then
    say "creating a Python environment in $root/.venv"
    python3 -m venv --clear "$root/.venv" >&2 || die "could not create it; install python3-venv"
  fi
  local stamp
  stamp=$root/.venv/installed-$(cat "$1" "$root/test/requirements.txt" | cksum | cut -d' ' -f1)
  [[ ! -e $stamp ]] || return 0
  say "installing the Python packages of ${1#"$root"/} into $root/.venv"
  "$python" -m pip install -q --disable-pip-version-check -r "$1" >&2 ||
    die "pip failed; set CUTE_PYTHON to a Python that has: $(grep -v '^[-#]' "$1" | tr '\n' ' ')"
  touch "$stamp"
}

# Sets $python to an interpreter that has PyTorch too: $CUTE_PYTHON, or that of .venv-torch/.
# conda-forge has a build for the CPU alone, while PyPI's brings gigabytes of CUDA libraries.
prepare_torch() {
  local folder=$root/.venv-torch stamp
  python=${CUTE_PYTHON:-$folder/bin/python}
  stamp=$folder/installed-$(cksum <"$root/test/requirements.txt" | cut -d' ' -f1)
  if [[ -z ${CUTE_PYTHON:-} && ! -e $stamp ]]; then
    say "installing PyTorch into $folder"
    rm -rf "$folder"
    if command -v micromamba >/dev/null; then
      micromamba create -q -y -p "$folder" --override-channels -c conda-forge \
        python=3.11 pip 'pytorch-cpu>=2.11' >&2
    else
      python3 -m venv "$folder" >&2 && "$python" -m pip install -q 'torch>=2.11' >&2
    fi || die "could not install PyTorch; set CUTE_PYTHON to a Python that has it"
    "$python" -m pip install -q --disable-pip-version-check -r "$root/test/requirements.txt" >&2 ||
      die "pip failed to install test/requirements.txt"
    touch "$stamp"
  fi
  stamp=$folder/models-$(cksum <"$root/test/requirements-torch.txt" | cut -d' ' -f1)
  if [[ -z ${CUTE_PYTHON:-} && ! -e $stamp ]]; then
    "$python" -m pip install -q --disable-pip-version-check --no-compile \
      -r "$root/test/requirements-torch.txt" >&2 ||
      die "pip failed to install test/requirements-torch.txt"
    touch "$stamp"
  fi
  "$python" -c 'import torch' || die "$python cannot import torch"
}

# configure FOLDER [OPTION...]. Once configured, a folder keeps itself up to date.
configure() {
  local folder=$1 log
  shift
  [[ $# -gt 0 || ! -e $folder/build.ninja && ! -e $folder/Makefile ]] || return 0
  local options=("$@")
  [[ -e $folder/CMakeCache.txt ]] || options+=(-G Ninja)
  [[ -z ${MLIR_DIR:-} ]] || options+=("-DMLIR_DIR=$MLIR_DIR")
  say "configuring $folder"
  log=$(cmake -S "$root" -B "$folder" "${options[@]}" 2>&1) || die "CMake failed:"$'\n'"$log"
}

# compile FOLDER [TARGET...]. Shows its progress only the first time.
compile() {
  local folder=$1 log
  shift
  local command=(cmake --build "$folder" --parallel "$jobs" --target "${@:-all}")
  if [[ -e $folder/bin/cute-run ]]; then
    log=$("${command[@]}" 2>&1 </dev/null) || die "the build failed:"$'\n'"$log"
  else
    say "building $folder"
    "${command[@]}" >&2 </dev/null || die "the build failed"
  fi
}
