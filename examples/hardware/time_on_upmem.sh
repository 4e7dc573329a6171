#!/bin/sh
# Builds an exported candidate with the UPMEM SDK, and prints the seconds of its fastest call.
#     time_on_upmem.sh EXPORT INPUTS
# INPUTS holds arg0.bin, arg1.bin and so on. Use inputs like your real ones, since the time of a
# multiply depends on its operands.
set -eu
make --silent -C "$1" >&2
"$1/program" "$2" "$1/outputs" 5
