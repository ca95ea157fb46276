#!/usr/bin/env bash
# Installs the missing Debian packages of the given groups of packages.txt.
set -euo pipefail

wanted=()
for group in "$@"; do
  mapfile -t -O "${#wanted[@]}" wanted < <(sed -n "s/^$group //p" "$(dirname "$0")/packages.txt")
done

if ! command -v apt-get > /dev/null; then
  echo "This system has no apt-get. It needs its own equivalents of: ${wanted[*]}" >&2
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2> /dev/null || true)
  [[ " $status" == *" installed "* ]] || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
if ((EUID != 0)); then
  if ! command -v sudo > /dev/null; then
    echo "error: there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo)
fi
echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq || echo "Some package lists could not be updated." >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
