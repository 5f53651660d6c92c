# shellcheck shell=bash
# Installs the sandbox's programs, pinned, into the user's cache.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/cgscaler
CONDA_PACKAGES=(
  kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0
  prometheus=2.34.0
)

# Names all that is missing in one message.
require_prerequisites() {
  local need missing=()
  local needs=("java:a JDK, 25 or later" mvn:maven micromamba:conda-forge openssl:openssl curl:curl
    flock:util-linux setsid:util-linux)
  [[ $(uname -s) == Linux ]] || die "the sandbox needs Linux"
  if [[ $SANDBOX_NODE ]]; then
    needs+=(unshare:util-linux mount:mount ip:iproute2)
    ((EUID == 0)) || needs+=("sudo:sudo; or run this as root")
  fi
  command -v apt-get >/dev/null || mapfile -t -O "${#needs[@]}" needs < <(absent_programs)
  for need in "${needs[@]}"; do
    command -v "${need%%:*}" >/dev/null || missing+=("${need%%:*} (from ${need#*:})")
  done
  if ((${#missing[@]})); then
    die "install these first:$(printf '\n  %s' "${missing[@]}")"
  fi
}

# cached DIR COMMAND...: runs `COMMAND... DIR` unless it has already succeeded.
cached() {
  local dir=$1
  shift
  [[ -e $dir/.complete ]] && return
  mkdir -p "$CACHE"
  (
    flock 9
    [[ -e $dir/.complete ]] && exit
    say "installing $dir"
    rm -rf "$dir"
    if ! "$@" "$dir" &>"$dir.log" 9>&-; then
      tail -n 30 "$dir.log" >&2
      die "could not install $dir; the whole log is $dir.log"
    fi
    touch "$dir/.complete"
  ) 9>"$dir.lock"
}

install_kubernetes() {
  micromamba create --yes --quiet --root-prefix "$CACHE/mamba" --override-channels \
    --channel conda-forge --prefix "$1/env" "${CONDA_PACKAGES[@]}" || return
  # Only these go on the PATH: the environment's other programs would shadow the user's.
  mkdir "$1/bin" &&
    ln -s "$1"/env/bin/{etcd,helm,prometheus,kubectl,kubelet} "$1/bin" &&
    ln -s "$1"/env/bin/kube-{apiserver,controller-manager,scheduler} "$1/bin"
}

# require_version PROGRAM LEAST: fails unless the first number of `PROGRAM --version` is at least that.
require_version() {
  local found
  found=$("$1" --version | grep -oE '[0-9]+(\.[0-9]+)*' | sed -n 1p)
  sort --check=quiet --version-sort <<<"$2"$'\n'"$found" || die "$1 must be $2 or later, not $found"
}

# install_jars POM DIR
install_jars() {
  require_version java 25
  require_version mvn 3.10
  mvn --batch-mode --file "$1" -DoutputDirectory="$2" \
    org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies
}

digest() { sha256sum | cut -c 1-12; }

# Sets SANDBOX_PROGRAMS, KAFKA_CLASSPATH and KAFKA_OLD_CLASSPATH.
install_programs() {
  local kubernetes kafka old_kafka installing
  kubernetes=$CACHE/kubernetes-$(digest <<<"${CONDA_PACKAGES[*]}")
  kafka=$CACHE/kafka-$(digest <"$SANDBOX_HOME/kafka/pom.xml")
  old_kafka=$CACHE/kafka-$(digest <"$SANDBOX_HOME/kafka/old.pom.xml")
  cached "$kubernetes" install_kubernetes &
  installing=$!
  cached "$kafka" install_jars "$SANDBOX_HOME/kafka/pom.xml"
  cached "$old_kafka" install_jars "$SANDBOX_HOME/kafka/old.pom.xml"
  wait "$installing"
  export SANDBOX_PROGRAMS=$kubernetes/bin KAFKA_CLASSPATH="$kafka/*" KAFKA_OLD_CLASSPATH="$old_kafka/*"
}
