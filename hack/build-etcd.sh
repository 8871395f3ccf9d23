#!/usr/bin/env bash
# usage: hack/build-etcd.sh FOLDER MODULE@VERSION
# Builds etcd's own server module into FOLDER. "go install" refuses it, because of its replace lines.
set -euo pipefail
mkdir -p "$1"
folder=$(cd "$1" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
echo "building $2"
go mod init etcd 2>/dev/null
go get "$2" 2>&1 | { grep -v '^go: \(added\|downloading\)' || true; }
go build -o "$folder/etcd" "${2%@*}"
