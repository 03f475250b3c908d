# shellcheck shell=bash
eval "$(duemq completions bash)"
