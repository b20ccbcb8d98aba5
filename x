#!/bin/sh
# Runs cargo with a toolchain that can build for the browser, installing one if needed.
set -eu
root=$(cd "$(dirname "$0")" && pwd)
wasm=wasm32-unknown-unknown

if [ ! -d "$(rustc --print target-libdir --target $wasm 2>/dev/null)" ]; then
  if [ ! -x "$root/.tools/bin/cargo" ] && command -v micromamba >/dev/null; then
    echo "Installing Rust with its wasm32 target into .tools" >&2
    micromamba create --quiet --yes --prefix "$root/.tools" --file "$root/environment.yml" >&2
  fi
  if [ -x "$root/.tools/bin/cargo" ]; then
    export PATH="$root/.tools/bin:$PATH"
  elif command -v rustup >/dev/null; then
    rustup target add $wasm
  else
    echo "Spillway needs rustup (https://rustup.rs) or micromamba to get Rust for $wasm." >&2
    exit 1
  fi
fi
cd "$root"
exec cargo "$@"
