#!/bin/bash
# Publishes results through node_exporter's text file collector. Run it after each measurement:
#
#   node-exporter.sh /var/lib/node_exporter/textfile /var/lib/nodegauge/first.json
#
# The first argument is the folder of --collector.textfile.directory. The others go to
# `nodegauge compare`: result files or folders, and flags such as --baseline.
set -eu

if [ $# -lt 2 ]; then
  echo "usage: $0 TEXTFILE_DIR RESULT..." >&2
  exit 2
fi
folder=$1
shift

# --out replaces the file by a rename, so the collector never reads half of it. The collector may
# run as another user.
umask 022
exec "${NODEGAUGE:-nodegauge}" compare --format prometheus --fail-on never \
  --out "$folder/nodegauge.prom" "$@"
