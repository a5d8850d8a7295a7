# shellcheck shell=bash
# The stages of `bootstrap test`. Each builds what it needs, so that it can run alone.
# A stage is a function named stage_NAME; one left out of this list runs only when asked for.

DEFAULT_STAGES=(lint drivers tidy unit mounted fallback blind long install tsan)

# Only the adapter differs with libfuse's version, and these tests cover all of it.
ADAPTER_TESTS=(tests/mounted/test_{attributes,commands,commits,locks,lucene,ordinary_folder,semantics,write_once}.py)

# These are also run without passthrough, where idle files sleep at once. The slow stage runs all tests that way.
CACHED_TESTS=("${ADAPTER_TESTS[@]}" tests/mounted/test_{changed_files,replication,sleeping_files,unprivileged}.py
  tests/mounted/test_{restart,supervisor}.py)

# These are also run with daemons that cannot tell processes apart.
WRITER_TESTS=(tests/mounted/test_{race_*,writer*,commits,copied_index,like_ext4,quiet_folders,write_once}.py)

# These keep the FUSE workers and the transport busy, and are also run under ThreadSanitizer.
# Not those of restarts: through an inherited /dev/fuse it cannot see that a RELEASE follows the last reply.
THREAD_TESTS=(tests/mounted/test_{neighbours,locks,chains}.py)

# The long runs in these modes of SQLite and Xapian are left to the slow stage. Their short runs are not.
RARER_MODES='sqlite-truncate or sqlite-persist or exclusive-200 or xapian-no-sync'

# The long runs that are also made without passthrough. Only write-once files differ between the two paths.
LONG_WHEN_CACHED='8-NIO-500 or tantivy-200 or (no_crash and not 100)'

BENCH_PACKAGES=(python3-matplotlib bindfs rsync iproute2)

TANTIVY_VERSION=0.27.0
LANCEDB_VERSION=0.32.0
MINIO_VERSION=2025.01.20.14.49.07
SEAWEEDFS_VERSION=4.18
RCLONE_VERSION=1.73.3
KUBERNETES_VERSION=1.34.3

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
      say "no stage named '$stage'; choose from: ${DEFAULT_STAGES[*]} servers includes lagging pauses slow package"
      exit 2
    fi
  done
  for stage in "${stages[@]}"; do
    # The mounted tests mostly wait, so clang-tidy gets the processor time that the other stages leave.
    if [[ $stage == tidy && $# == 0 ]]; then
      prepare_tidy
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
  configure "$1" -DCMAKE_BUILD_TYPE=Debug -DIXFS_TESTS=ON -DIXFS_WERROR=ON -DIXFS_SANITIZE="$2" -DIXFS_UNITY=ON
  compile "$1" "${3:-all}"
}

# GCC 12's sanitizers cannot start under the wider address randomisation of recent kernels.
with_sanitizers() {
  UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 setarch --addr-no-randomize "$@"
}

run_ctest() {
  need_packages openssl
  need_unpacked_program etcd-server etcd
  PATH=$PATH:$PWD/build/tools with_sanitizers \
    ctest --output-on-failure --no-tests=error --timeout 600 --parallel "$(nproc)" "$@"
}

# in_shards COUNT COMMAND...; deals the tests of a tests/mounted/run command out to that many at once.
in_shards() {
  local shard pids=() status=0
  for ((shard = 1; shard <= $1; shard++)); do
    "${@:2}" -p tests.mounted.harness.shard --shard "$shard/$1" >"build/shard-$shard.log" 2>&1 &
    pids[shard]=$!
  done
  say "$1 shards are writing to build/shard-*.log"
  for shard in "${!pids[@]}"; do
    wait "${pids[shard]}" || status=$?
    cat "build/shard-$shard.log"
  done
  return "$status"
}

prepare_mounted_tests() {
  if [[ -z ${drivers_built:-} ]]; then
    stage_drivers
  fi
}

stage_lint() {
  need_packages clang-format-19 shellcheck flake8 mypy python3-pytest
  local typed
  mapfile -t typed < <(find tests -name '*.py' ! -name 'test_*' ! -name conftest.py)
  typed+=(packaging/recipes/follow-solr)

  grep -rlZE '^(#!.*[/ ](ba)?sh|# shellcheck shell=.*)$' .ci packaging tests |
    xargs -0 shellcheck --external-sources
  /usr/bin/python3 -m flake8 --max-line-length 110 tests packaging/recipes/follow-solr
  /usr/bin/python3 -m mypy --strict --cache-dir build/mypy "${typed[@]}"
  find "${CPP_FOLDERS[@]}" \( -name '*.cpp' -o -name '*.h' -o -name '*.hpp' \) \
    -exec clang-format-19 --dry-run --Werror {} +
}

stage_drivers() {
  need_packages python3-pytest xxhash attr rsync git stress-ng fio python3-xapian xapian-tools python3-whoosh \
    notmuch strace iproute2 nftables openssl
  need_unpacked_program etcd-server etcd
  need_unpacked_program prometheus promtool
  need_conda_program minio-server "$MINIO_VERSION" minio
  need_python_package tantivy "$TANTIVY_VERSION"
  link_solr 9
  build_drivers 10 8 4
  drivers_built=yes
}

stage_unit() {
  build_sanitized build/asan address,undefined
  run_ctest --test-dir build/asan
}

stage_mounted() {
  prepare_mounted_tests
  build_sanitized build/asan address,undefined ixfs
  IXFS_BINARY=build/asan/ixfs IXFS_DATA_PATHS=passthrough \
    in_shards 3 with_sanitizers tests/mounted/run -m 'not long and not slow'
  IXFS_BINARY=build/asan/ixfs IXFS_DATA_PATHS=cached \
    in_shards 3 with_sanitizers tests/mounted/run -m 'not long and not slow and not once' "${CACHED_TESTS[@]}"
}

stage_fallback() {
  prepare_mounted_tests
  # In the optimised tree, where changing libfuse and changing it back recompiles only fusefs/.
  configure build -DCMAKE_BUILD_TYPE=Release -DIXFS_WERROR=ON -DIXFS_UNITY=ON -DIXFS_FUSE_PREFIX=
  compile_optimised
  install -D build/ixfs build/system-libfuse/ixfs
  build_optimised
  local data_path=fallback
  if pkg-config --atleast-version=3.17 fuse3; then
    data_path=passthrough
  fi
  IXFS_BINARY=build/system-libfuse/ixfs IXFS_DATA_PATHS=$data_path \
    in_shards 3 tests/mounted/run -m 'not long and not slow' "${ADAPTER_TESTS[@]}"
}

stage_blind() {
  prepare_mounted_tests
  build_optimised
  IXFS_BINARY=build/ixfs IXFS_DATA_PATHS=blind \
    in_shards 3 tests/mounted/run -m 'not long and not slow and not needs_pids' "${WRITER_TESTS[@]}"
}

stage_lagging() {
  prepare_mounted_tests
  build_optimised
  IXFS_BINARY=build/ixfs IXFS_DATA_PATHS=passthrough IXFS_LAGGING=1 \
    in_shards 4 tests/mounted/run -m 'not long and not slow'
}

stage_pauses() {
  prepare_mounted_tests
  build_optimised
  IXFS_BINARY=build/ixfs IXFS_DATA_PATHS=passthrough \
    in_shards 20 tests/mounted/run -m 'not long and not slow and not no_pauses' \
    -p tests.mounted.harness.pauses --pause 1.1
}

stage_long() {
  prepare_mounted_tests
  build_optimised
  IXFS_BINARY=build/ixfs IXFS_DATA_PATHS=passthrough \
    in_shards 2 tests/mounted/run -m 'long and not slow' -k "not ($RARER_MODES)"
  IXFS_BINARY=build/ixfs IXFS_DATA_PATHS=cached \
    in_shards 2 tests/mounted/run -m 'long or slow' -k "$LONG_WHEN_CACHED"
}

stage_install() {
  need_packages python3-pytest iproute2 groff-base zsh
  build_package
  tests/package/run build/ixfs_*.deb
}

# In a subshell, for a trap of its own.
stage_package() (
  need_packages python3-pytest iproute2 groff-base zsh git debootstrap debian-archive-keyring
  update_package_lists
  build_optimised
  build_drivers 10
  scratch=$(mktemp -d /var/tmp/ixfs-package.XXXXXX)
  trap 'as_root rm -rf --one-file-system "$scratch"' EXIT

  # The repository is made from the working tree, so that what is not yet committed is tested too.
  git init --quiet --bare "$scratch/ixfs.git"
  git --git-dir="$scratch/ixfs.git" --work-tree=. add --all
  git --git-dir="$scratch/ixfs.git" --work-tree=. -c user.name=test -c user.email=test -c commit.gpgSign=false \
    commit --quiet --message=Test
  git clone --quiet "file://$scratch/ixfs.git" "$scratch/clone"
  rm -rf "$scratch/clone/.git"
  "$scratch/clone/packaging/bootstrap" package
  mv "$scratch"/clone/build/ixfs_*.deb "$scratch/ixfs.deb"
  rm -rf "$scratch/clone"

  as_root env http_proxy="${http_proxy:-}" https_proxy="${https_proxy:-}" \
    tests/package/make-tree "$scratch/ixfs.deb" "$scratch/tree"
  tests/package/run "$scratch/ixfs.deb" "$scratch/tree"
)

stage_servers() {
  need_packages lmdb-utils librocksdb7.8 curl runc
  need_python_package lancedb "$LANCEDB_VERSION"
  need_conda_program seaweedfs "$SEAWEEDFS_VERSION" weed
  need_conda_program kubernetes-server "$KUBERNETES_VERSION" kube-apiserver
  link_servers
}

# Compiles each file alone, which finds missing includes.
stage_includes() {
  configure build/includes -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG= -DIXFS_WERROR=ON -DIXFS_UNITY=OFF
  compile build/includes ixfs
}

stage_slow() {
  stage_includes
  stage_lagging
  stage_pauses
  prepare_mounted_tests
  stage_servers
  build_optimised
  IXFS_BINARY=build/ixfs IXFS_DATA_PATHS=cached \
    in_shards 3 tests/mounted/run -m 'not long and not slow and not once'
  IXFS_BINARY=build/ixfs in_shards 2 tests/mounted/run -m 'long or slow'
  need_packages "${BENCH_PACKAGES[@]}"
  need_conda_program rclone "$RCLONE_VERSION" rclone
  IXFS_BINARY=build/ixfs tests/bench/run --scale 0.02 --rounds 1
  IXFS_BINARY=build/ixfs tests/bench/run churn --scale 0.02 --churn-minutes 0.1
}

stage_tsan() {
  prepare_mounted_tests
  build_sanitized build/tsan thread ixfs_concurrent_tests
  run_ctest --test-dir build/tsan --label-regex concurrent
  compile build/tsan ixfs
  IXFS_BINARY=build/tsan/ixfs in_shards 3 with_sanitizers tests/mounted/run "${THREAD_TESTS[@]}"
}

# Leaves a tree that has a command for each folder, and of all that is built only the generated headers.
prepare_tidy() {
  need_packages clang-tidy-19
  configure build/tidy -DCMAKE_BUILD_TYPE=Debug -DIXFS_TESTS=ON -DIXFS_WERROR=ON -DIXFS_UNITY=ON
  compile build/tidy ixfs_generated
  tidy_prepared=yes
}

# run_tidy FILES [OPTION...]
run_tidy() {
  nice -n 19 run-clang-tidy-19 -p build/tidy -j 2 -quiet -warnings-as-errors='*' \
    -extra-arg=-Wno-unknown-warning-option "${@:2}" "$1"
}

stage_tidy() {
  if [[ -z ${tidy_prepared:-} ]]; then
    prepare_tidy
  fi
  # Protobuf's generated sources end in .cc. Tests may look at a store without its mutex.
  run_tidy '^(?!.*/tests/).*\.(cpp|cxx)$' -checks='clang-diagnostic-thread-safety-*' -extra-arg=-Wthread-safety
  run_tidy '/tests/.*\.(cpp|cxx)$'
}
