#!/usr/bin/env bash
# Builds release archives and their checksums into dist/. The same commit and C toolchain give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

fail() {
	echo "deploy/dist.sh: $*" >&2
	exit 1
}

(($# >= 2)) || fail "usage: deploy/dist.sh VERSION OS/ARCH..."
version=$1
shift
[[ $version =~ ^[[:alnum:]][[:alnum:].+_-]*$ ]] || fail "the version '$version' cannot be part of a file's name"

for target; do
	case $target in
	linux/amd64)
		[[ $(uname -sm) == "Linux x86_64" ]] ||
			fail "linux/amd64 includes NVML, so it is built on Linux x86_64, not $(uname -sm); DIST_TARGETS can leave it out"
		read -r cc _ <<<"$(go env CC)"
		command -v "$cc" >/dev/null || fail "linux/amd64 includes NVML, which needs a C compiler, and '$cc' was not found"
		;;
	linux/arm64 | darwin/amd64 | darwin/arm64) ;;
	*) fail "unknown target '$target'; there are linux/amd64, linux/arm64, darwin/amd64 and darwin/arm64" ;;
	esac
done

tar=$(command -v gtar || command -v tar)
[[ $("$tar" --version) == *"GNU tar"* ]] || fail "reproducible archives need GNU tar (on macOS: brew install gnu-tar)"
time=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 0)}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# check_nvml also proves that the binary starts on a host that may have no driver.
check_nvml() {
	local glibc
	[[ $(LD_BIND_NOW=1 "$1" --version) == *"(NVML built in)" ]] || fail "the linux/amd64 binary lacks NVML, or does not start"
	glibc=$(readelf --version-info "$1" | grep -o 'GLIBC_[0-9.]*[0-9]' | sort -V | tail -n 1) ||
		fail "the linux/amd64 binary is not linked against glibc, which NVML needs"
	echo "linux/amd64 has NVML, and needs glibc ${glibc#GLIBC_} or later"
}

for target; do
	export GOOS=${target%/*} GOARCH=${target#*/} CGO_ENABLED=0 GOAMD64=v1 GOARM64=v8.0
	[[ $target != linux/amd64 ]] || CGO_ENABLED=1
	name=warmgate-$version-$GOOS-$GOARCH
	root=$work/$name
	echo "building $name"

	go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$version" -o "$root/warmgate" ./cmd/warmgate
	[[ $target != linux/amd64 ]] || check_nvml "$root/warmgate"

	deploy/licenses.sh "$root/licenses"
	deploy/manual.sh "$root"
	mkdir -p "$root/deploy/helm"
	chart=deploy/helm/warmgate # It holds the alerts and the dashboard too.
	cp -R "$chart" "$root/$chart"
	sed "s/^appVersion: .*/appVersion: \"$version\"/" "$chart/Chart.yaml" >"$root/$chart/Chart.yaml"
	[[ $GOOS != linux ]] || cp -R deploy/systemd "$root/deploy"
	"$tar" --create --directory "$work" --format=ustar --sort=name --mtime="@$time" \
		--owner=0 --group=0 --numeric-owner --mode='u=rwX,go=rX,a-s' "$name" | gzip -9 -n >"$root.tar.gz"
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$work" && "${checksum[@]}" -- *.tar.gz >SHA256SUMS)
rm -rf dist
mkdir dist
mv "$work"/*.tar.gz "$work/SHA256SUMS" dist
cat dist/SHA256SUMS
