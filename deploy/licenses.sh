#!/usr/bin/env bash
# Copies into a folder the licences of all that the binary for GOOS and GOARCH holds.
set -euo pipefail
shopt -s nullglob nocaseglob

out=${1:?usage: deploy/licenses.sh FOLDER}

{
	echo "go $(go env GOROOT)"
	go list -deps -f '{{with .Module}}{{.Path}} {{.Dir}}{{end}}' ./cmd/warmgate
} | sort -u | while read -r module folder; do
	for file in "$folder"/{licen[cs]e,copying,notice}*; do
		if [[ -f $file ]]; then
			mkdir -p "$out/$module"
			install -m 644 "$file" "$out/$module"
		fi
	done
done
