#!/usr/bin/env bash
# Unpacks Debian's prometheus and promtool into .cache/e2e/prometheus. It needs no root, and starts no service.
set -euo pipefail

target=$(cd "$(dirname "$0")/.." && pwd)/.cache/e2e/prometheus

fail() {
	echo "e2e/install_prometheus.sh: $*" >&2
	exit 1
}

if [[ -x $target/prometheus && -x $target/promtool ]]; then
	exit 0
fi
command -v apt-get >/dev/null ||
	fail "Prometheus is fetched with apt-get, which is not on PATH; or put prometheus and promtool in $target yourself"

echo "e2e/install_prometheus.sh: installing .cache/e2e/prometheus"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial

# Package lists of our own: the system's may be missing or stale, and only root can renew them.
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update

unpack() {
	"${apt[@]}" download "$1"
	dpkg-deb --extract "$1"_*.deb root
}

unpack prometheus
[[ -x root/usr/bin/promtool ]] || unpack promtool # a package of its own after Debian 12

mkdir -p "$target"
mv root/usr/bin/prometheus root/usr/bin/promtool "$target"
