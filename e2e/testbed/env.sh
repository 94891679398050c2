# shellcheck shell=bash
# Source this: names the cache directory, and puts what `install` installed there on PATH.
export SEGMENTRY_CACHE=${SEGMENTRY_CACHE:-$HOME/.cache/segmentry}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$SEGMENTRY_CACHE/target}
export SEGMENTRY_BIN=${SEGMENTRY_BIN:-$CARGO_TARGET_DIR/debug/segmentry}
export PATH=$SEGMENTRY_CACHE/venv/bin:$SEGMENTRY_CACHE/clients/bin:$SEGMENTRY_CACHE/node/bin:$PATH
export AWS_EC2_METADATA_DISABLED=true
