#!/bin/sh
# Usage: compare_perftest.sh ADAPTER [GID_INDEX]
#
# nodegauge's RDMA loopback beside ib_write_bw's, on the first port of an adapter: alternating rounds
# of 1 MiB writes. Both programs must be on the path. RoCE needs the GID index. ib_write_bw's server
# listens on a TCP port of its own for the moment that its client takes to connect.
set -eu
adapter=${1:?usage: compare_perftest.sh ADAPTER [GID_INDEX]}
flags="-d $adapter -s 1048576 -D 4 -f 1 -F ${2:+-x $2}"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

median() { sort -n | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

# shellcheck disable=SC2086 # The flags are words.
theirs() {
  ib_write_bw $flags "$@" >"$work/server" &
  sleep 1
  # Its MB are 2^20 bytes.
  ib_write_bw $flags "$@" 127.0.0.1 | awk '$1 == 1048576 { printf "%f\n", $4 * 1.048576 }'
  wait
}

for _ in 1 2 3 4 5 6 7 8 9; do
  nodegauge-network --profile full --benchmark_out="$work/ours.json" \
    --benchmark_filter="port:$adapter(.1)?/bytes:1048576/iterations" >/dev/null 2>&1
  awk -F '[:,]' '/"bytes_per_second"/ { printf "%f\n", $2 / 1e6 }' "$work/ours.json" >>"$work/ours"
  theirs >>"$work/deep"
  theirs -t 2 >>"$work/shallow"
done
for kind in ours deep shallow; do
  echo "$kind: $(median <"$work/$kind") MB/s, of $(tr '\n' ' ' <"$work/$kind")"
done | awk '{ print; rate[NR] = $2 }
  END { printf "ratio to the better: %.2f\n", rate[1] / (rate[2] > rate[3] ? rate[2] : rate[3]) }'
