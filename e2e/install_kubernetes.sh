#!/usr/bin/env bash
# Installs kube-apiserver, etcd, kubectl and helm for the Kubernetes test into .cache/e2e/kubernetes.
set -euo pipefail

packages=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0)

prefix=$(cd "$(dirname "$0")/.." && pwd)/.cache/e2e/kubernetes
stamp=$prefix.done
inputs="$prefix ${packages[*]}"

if [[ -d $prefix && -f $stamp && $(<"$stamp") == "$inputs" ]]; then
	exit
fi
if ! command -v micromamba >/dev/null; then
	echo "e2e/install_kubernetes.sh: Kubernetes is installed with micromamba, which is not on PATH" >&2
	exit 1
fi

echo "e2e/install_kubernetes.sh: installing .cache/e2e/kubernetes"
rm -rf "$stamp" "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
echo "$inputs" >"$stamp"
