#!/usr/bin/env bash
# usage: hack/release.sh VERSION OS/ARCH...
# Writes a release's files into $DIST (default dist). "make release" runs it.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1
shift
if ! [[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "The version must look like v1.2.3, and it is $version." >&2
  exit 1
fi
dist=${DIST:-dist}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/files" "$dist"

for platform in "$@"; do
  echo "building for $platform"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -o "$scratch/fleetwright" \
    -ldflags "-s -w -X github.com/fleetwright/fleetwright/pkg/internal/version.stamped=$version" ./cmd/fleetwright
  tar -czf "$scratch/files/fleetwright-${version#v}-${platform/\//-}.tar.gz" -C "$scratch" fleetwright
done
helm package charts/fleetwright --version "${version#v}" --app-version "$version" --destination "$scratch/files" >/dev/null
(cd "$scratch/files" && shasum --algorithm 256 fleetwright-* >SHA256SUMS)
mv "$scratch"/files/* "$dist"
cat "$dist/SHA256SUMS"
