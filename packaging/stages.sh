# shellcheck shell=bash
# The stages of `bootstrap test`. Each builds what it needs, so that it can run alone.
# A stage is a function named stage_NAME; one left out of this list runs only when asked for.

DEFAULT_STAGES=(lint drivers unit tidy mounted fallback long tsan)

# Only the adapter differs with libfuse's version, and these tests cover all of it.
ADAPTER_TESTS=(tests/mounted/test_{attributes,commands,commits,locks,lucene,ordinary_folder,semantics,write_once}.py)

CPP_FOLDERS=(cache lockmgr replication fusefs tests)

run_stages() {
  local stage stages=("$@")
  background=
  # shellcheck disable=SC2034 # read by build_optimised
  local werror=ON
  if (($# == 0)); then
    stages=("${DEFAULT_STAGES[@]}")
  fi
  for stage in "${stages[@]}"; do
    if ! declare -F "stage_$stage" >/dev/null; then
      say "no stage named '$stage'; choose from: ${DEFAULT_STAGES[*]} servers slow"
      exit 2
    fi
  done
  for stage in "${stages[@]}"; do
    # The mounted tests mostly wait, so clang-tidy gets the processor time that they leave.
    if [[ $stage == tidy && $# == 0 ]]; then
      need_packages clang-tidy-19
      run_stage tidy &
      background=$!
      trap 'pkill --parent "$background" 2>/dev/null || true' EXIT
    else
      run_stage "$stage"
    fi
  done
  if [[ -n $background ]]; then
    wait "$background"
  fi
}

run_stage() {
  local started=$SECONDS
  say "stage $1"
  "stage_$1"
  say "stage $1 passed in $((SECONDS - started)) s"
}

# build_sanitized TREE SANITIZERS [TARGET]
build_sanitized() {
  configure "$1" -DCMAKE_BUILD_TYPE=Debug -DIXFS_TESTS=ON -DIXFS_WERROR=ON -DIXFS_SANITIZE="$2"
  compile "$1" "${3:-all}"
}

# GCC 12's sanitizers cannot start under the wider address randomisation of recent kernels.
with_sanitizers() {
  UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 setarch --addr-no-randomize "$@"
}

run_ctest() {
  with_sanitizers ctest --output-on-failure --no-tests=error --timeout 300 --parallel "$(nproc)" "$@"
}

prepare_mounted_tests() {
  if [[ -z ${drivers_built:-} ]]; then
    stage_drivers
  fi
}

stage_lint() {
  need_packages clang-format-19 shellcheck flake8 mypy
  local typed
  mapfile -t typed < <(find tests -name '*.py' ! -name 'test_*' ! -name conftest.py)

  shellcheck --external-sources .ci/run packaging/{bootstrap,demo,isolate,*.sh} tests/*/run
  /usr/bin/python3 -m flake8 --max-line-length 110 tests
  /usr/bin/python3 -m mypy --strict --cache-dir build/mypy "${typed[@]}"
  find "${CPP_FOLDERS[@]}" \( -name '*.cpp' -o -name '*.h' -o -name '*.hpp' \) \
    -exec clang-format-19 --dry-run --Werror {} +
}

stage_drivers() {
  need_packages python3-pytest xxhash attr rsync git stress-ng fio python3-xapian xapian-tools python3-whoosh \
    iproute2
  build_drivers 10 8 4
  drivers_built=yes
}

stage_unit() {
  build_sanitized build/asan address,undefined
  unit_built=yes
  run_ctest --test-dir build/asan
}

stage_mounted() {
  prepare_mounted_tests
  build_sanitized build/asan address,undefined ixfs
  IXFS_BINARY=build/asan/ixfs with_sanitizers tests/mounted/run -m 'not long and not slow'
}

stage_fallback() {
  prepare_mounted_tests
  # In the optimised tree, where changing libfuse and changing it back recompiles only the adapter.
  configure build -DCMAKE_BUILD_TYPE=Release -DIXFS_WERROR=ON -DIXFS_FUSE_PREFIX=
  compile build ixfs
  install -D build/ixfs build/system-libfuse/ixfs
  build_optimised
  local data_path=fallback
  if pkg-config --atleast-version=3.17 fuse3; then
    data_path=passthrough
  fi
  IXFS_BINARY=build/system-libfuse/ixfs IXFS_DATA_PATHS=$data_path tests/mounted/run -m 'not long and not slow' \
    "${ADAPTER_TESTS[@]}"
}

stage_long() {
  prepare_mounted_tests
  build_optimised
  IXFS_BINARY=build/ixfs tests/mounted/run -m long
}

stage_servers() {
  need_packages lmdb-utils
  link_servers
}

stage_slow() {
  prepare_mounted_tests
  stage_servers
  build_optimised
  IXFS_BINARY=build/ixfs tests/mounted/run -m slow
}

stage_tsan() {
  build_sanitized build/tsan thread ixfs_concurrent_tests
  run_ctest --test-dir build/tsan --label-regex concurrent
}

stage_tidy() {
  need_packages clang-tidy-19
  # Some sources include headers that only a build generates. A full run has just made them.
  if [[ -z ${unit_built:-} ]]; then
    build_sanitized build/asan address,undefined
  fi
  find "${CPP_FOLDERS[@]}" -name '*.cpp' -print0 |
    nice -n 19 xargs -0 -n 1 -P 2 clang-tidy-19 -p build/asan --quiet --warnings-as-errors='*' \
      --extra-arg=-Wno-unknown-warning-option
}
