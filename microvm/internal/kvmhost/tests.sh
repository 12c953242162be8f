# shellcheck shell=sh
# Runs the two test programs that lie beside it, with its arguments as their flags.
dir=$(dirname "$0")
export CI=true RUNG_VMM=firecracker RUNG_TEST_AGENT="$dir/rung-guest" RUNG_TEST_SERVER="$dir/rung" RUNG_TEST_TIER=microvm
status=0
"$dir/microvm.test" "$@" || status=1
"$dir/rung.test" -test.parallel=1 -test.run 'OnLinux$' "$@" || status=1
exit $status
