#!/usr/bin/env bash
# usage: hack/tools.sh [--conda] TOOL...
# Installs the tools of hack/versions.sh under $TOOLS (default .tools), and links their programs into its bin.
# They come from conda-forge. With no conda client, and without --conda, the control plane comes from its
# projects' own releases. promtool comes from Debian, and recent-etcd is built, and is not linked.
set -euo pipefail
hack=$(cd "$(dirname "$0")" && pwd)
. "$hack/versions.sh"
tools=${TOOLS:-$hack/../.tools}
mkdir -p "$tools/bin"

releases_will_do=true
if [ "${1:-}" = --conda ]; then
  releases_will_do=false
  shift
fi
client=$(command -v micromamba || command -v mamba || command -v conda || true)

no_client() {
  cat >&2 <<MESSAGE
This needs $packages from conda-forge, and there is no micromamba, mamba or conda on the PATH.
micromamba is one file, and needs no root:

  "\$SHELL" <(curl -L https://micro.mamba.pm/install.sh)

Other ways are at https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
"make demo" and "make sandbox" work without it.
MESSAGE
  exit 1
}

for tool in "$@"; do
  describe_tool "$tool"
  prefix=$tools/$tool
  # The record is written last, so an install that was cut short is done again.
  if [ "$(cat "$prefix/installed" 2>/dev/null)" = "$packages" ]; then
    continue
  fi
  if [ "$tool" = control-plane ] && [ "$(uname -s)" != Linux ]; then
    echo "The sandbox needs Linux, since kube-apiserver is released for nothing else." >&2
    exit 1
  fi
  rm -rf "$prefix"
  if [ "$tool" = promtool ]; then
    "$hack/unpack-promtool.sh" "$prefix/bin"
  elif [ "$tool" = recent-etcd ]; then
    "$hack/build-etcd.sh" "$prefix/bin" "$packages"
  elif [ -n "$client" ]; then
    echo "installing $packages"
    # shellcheck disable=SC2086 # one word for each package
    "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge $packages
  elif [ "$tool" = control-plane ] && $releases_will_do; then
    "$hack/download-control-plane.sh" "$prefix/bin"
  else
    no_client
  fi
  if [ "$tool" = aws ]; then
    # The package's launcher names a module that cfn-lint no longer has.
    sed -i 's/cfnlint\.__main__/cfnlint.runner/' "$prefix/bin/cfn-lint"
  fi
  for program in $programs; do
    [ -x "$prefix/bin/$program" ] || { echo "$packages did not provide $program" >&2; exit 1; }
    ln -sf "../$tool/bin/$program" "$tools/bin/$program"
  done
  echo "$packages" >"$prefix/installed"
done
