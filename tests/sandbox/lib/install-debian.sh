# shellcheck shell=bash
# Programs that conda-forge does not have. Those that the machine lacks are unpacked from Debian's
# or Ubuntu's packages into the cache: installing them would start services, and containerd would
# displace Docker's.

PATH=$PATH:/usr/sbin:/sbin

# Prints the machine's folder of CNI plugins, if it has one.
system_cni() {
  local dir
  for dir in /usr/lib/cni /usr/libexec/cni /opt/cni/bin; do
    if [[ -x $dir/bridge ]]; then
      echo "$dir"
      return
    fi
  done
}

# Prints COMMAND:PACKAGE for each of these programs that is needed and not on the machine.
absent_programs() {
  # Newer releases have moved promtool to a package of its own.
  local need needs=('promtool:^prom(etheus|tool)$' krb5kdc:krb5-kdc kadmin.local:krb5-admin-server kinit:krb5-user)
  if [[ $SANDBOX_NODE ]]; then
    needs+=(containerd:containerd runc:runc buildah:buildah dnsmasq:dnsmasq-base)
    [[ $(system_cni) ]] || echo /opt/cni/bin/bridge:containernetworking-plugins
  fi
  for need in "${needs[@]}"; do
    command -v "${need%:*}" >/dev/null || echo "$need"
  done
}

# unpack_packages PACKAGE... DIR: needs no root, and changes nothing outside DIR.
unpack_packages() {
  local dir=${!#} archive program
  local apt=(apt-get -o "Dir::State::Lists=$dir/apt/lists" -o "Dir::Cache=$dir/apt"
    -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$dir"/apt/{lists,archives}/partial "$dir/bin"
  # One stale source must not stop the install, which fails by itself if a package is missing.
  "${apt[@]}" update
  "${apt[@]}" install --download-only --yes --no-install-recommends "${@:1:$#-1}" || return
  for archive in "$dir"/apt/archives/*.deb; do
    dpkg-deb --extract "$archive" "$dir/root" || return
  done
  rm -rf "$dir/apt"
  for program in "$dir"/root/usr/{bin,sbin}/{containerd*,ctr,runc,buildah,dnsmasq,promtool,krb5kdc,kdb5_util,kadmin.local,kinit}; do
    [[ -x $program ]] || continue
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
      "$dir/root/usr/lib/$(uname -m)-linux-gnu:$dir/root/lib/$(uname -m)-linux-gnu" "$program" |
      install /dev/stdin "$dir/bin/${program##*/}"
  done
}

# Extends SANDBOX_PROGRAMS, and sets SANDBOX_CNI and SANDBOX_KDB_PLUGINS.
install_debian_programs() {
  local dir packages
  mapfile -t packages < <(absent_programs | cut -d: -f2)
  dir=$CACHE/debian-$(digest <<<"${packages[*]}")
  if ((${#packages[@]})); then
    cached "$dir" unpack_packages "${packages[@]}"
    SANDBOX_PROGRAMS+=:$dir/bin
  fi
  SANDBOX_KDB_PLUGINS=/usr/lib/$(uname -m)-linux-gnu/krb5/plugins/kdb
  [[ ! -d $dir/root$SANDBOX_KDB_PLUGINS ]] || SANDBOX_KDB_PLUGINS=$dir/root$SANDBOX_KDB_PLUGINS
  export SANDBOX_KDB_PLUGINS
  SANDBOX_CNI=$(system_cni)
  export SANDBOX_CNI=${SANDBOX_CNI:-$dir/root/usr/lib/cni}
}
