# Waits in a sandbox for one script, which the agent puts in the folder $1.
while printf '{"type": "ready"}\n' >&3 && read -r -u 3 && [[ $REPLY == reseed ]]; do
    RANDOM=${SRANDOM-$(od -An -N4 -tu4 /dev/urandom)}
done
[[ $REPLY == keep\ * ]] && . "$1/session.sh"
[[ $REPLY == run ]] || exit 1
exec 3>&-
unset REPLY
SECONDS=0
cd "$1" || exit 1
# This sets the arguments and the environment.
. ./settings.sh
# Read by its bare name, the script is "main.sh" in $BASH_SOURCE and in messages, as it is in $0.
shopt -u sourcepath
. main.sh
