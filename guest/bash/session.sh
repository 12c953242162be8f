# A session's shell: takes one cell after another from the agent, and outlives each.
#
# Bash can't catch an exit or abort a script. So `exit`, `set -e` and an interrupt
# all unwind: a DEBUG trap returns from each function and file until it is back here.
# A fatal error, such as an unset variable under `set -u`, ends the shell whatever it
# does, so the EXIT trap hands the state to a new one in the same process.

__rung_reseed() { RANDOM=${SRANDOM-$(od -An -N4 -tu4 /dev/urandom)}; }

# Starts each cell, on its first line.
__rung_enter() {
    __rung_return
    __rung_running=1
    # An interrupt that came between cells may have been meant for the last one.
    [[ $__rung_early && -e $__rung_folder/stop ]] && __rung_unwind 130
    __rung_early=
    [[ -z $__rung_flags ]] || builtin set "-$__rung_flags"
}

# Goes back to the session's directory, from the folder that holds the cell.
__rung_return() {
    [[ $__rung_away ]] || return 0
    __rung_away=
    builtin cd -- "$__rung_pwd" 2>/dev/null || builtin cd /workspace
    if [[ $__rung_oldpwd ]]; then OLDPWD=$__rung_oldpwd; else builtin unset OLDPWD; fi
    builtin shopt -s sourcepath
}

# Ends the cell with the status $1, and the options $2 if given. It must be the last command of whatever calls it.
__rung_unwind() {
    [[ $__rung_status ]] || __rung_status=$1 __rung_left=${2-$-}
    builtin set +ex -T
    builtin trap '[[ ${BASH_SOURCE[0]} == */rung/bash/session.sh ]] || builtin return 0' DEBUG
}

__rung_interrupted() {
    if [[ $__rung_running ]]; then __rung_unwind 130; else __rung_early=1; fi
}

# `kill 0` is how scripts end their jobs, and it reaches this shell too.
__rung_terminated() {
    [[ $__rung_running ]] || return 0
    __rung_exited=1
    __rung_unwind 143
}

# Bash runs the ERR trap wherever `set -e` would exit, and just before it does.
__rung_failed() {
    if [[ $- == *e* && $BASHPID == "$$" && $__rung_running ]]; then
        __rung_exited=1
        __rung_unwind "$1"
    fi
}

exit() {
    { builtin local __rung_code=${1-$?} __rung_options=$-; builtin set +x; } 2>/dev/null
    [[ $BASHPID == "$$" && $__rung_running ]] || builtin exit "$__rung_code"
    [[ $__rung_code =~ ^[-+]?[0-9]+$ ]] || __rung_code=2
    __rung_exited=1
    __rung_unwind $((${__rung_code%%[0-9]*}10#${__rung_code#[-+]} & 255)) "$__rung_options"
}

# Takes back the traps that the cell has replaced. Its EXIT trap is kept for a cell that exits.
__rung_arm() {
    builtin local found=
    builtin trap -p EXIT >|"$__rung_scratch"
    IFS= builtin read -r -d '' found <"$__rung_scratch"
    [[ $found == *__rung_rescue* ]] || __rung_on_exit=$found
    builtin trap '{ __rung_rescue $?; } 2>/dev/null' EXIT
    builtin trap '{ __rung_interrupted; } 2>/dev/null' INT URG
    builtin trap '{ __rung_terminated; } 2>/dev/null' TERM
    builtin trap '{ __rung_failed $?; } 2>/dev/null' ERR
    builtin set -E
}

# Tidies up after a cell that ended with the status $1.
__rung_leave() {
    __rung_running=
    builtin : "${__rung_status:=$1}" "${__rung_left:=$-}"
    builtin set +aeuvx +o posix
    [[ $__rung_left == *T* ]] || builtin set +T
    __rung_flags=${__rung_left//[^aeuvx]/}
    __rung_return
}

# Gives the command of the cell's EXIT trap, once, if the cell has exited.
__rung_take_exit_trap() {
    __rung_handler=
    [[ $__rung_exited && $__rung_on_exit ]] || return 1
    builtin eval "builtin set -- $__rung_on_exit"
    __rung_handler=$3 __rung_on_exit= __rung_exited=
}

__rung_with_status() { builtin return "$1"; }

__rung_rescue() {
    [[ $BASHPID == "$$" && $__rung_running ]] || return
    builtin trap - DEBUG
    __rung_leave "$1"
    builtin local __rung_name
    {
        for __rung_name in $(builtin compgen -v); do
            case $__rung_name in
            BASH* | _ | COMP_WORDBREAKS | DIRSTACK | EPOCH* | EUID | FUNCNAME | GROUPS | HISTCMD | LINENO) ;;
            PIPESTATUS | PPID | RANDOM | SHELLOPTS | SRANDOM | UID) ;;
            *) builtin declare -p "$__rung_name" ;;
            esac
        done
        builtin shopt -p
        builtin set +o
        builtin declare -f
        builtin alias -p
        builtin echo "__rung_on_exit="
    } >|"$__rung_scratch.state"
    # The variables are in the file, as they may be more than an environment can hold.
    builtin exec -c "$BASH" -c '. "$2" 2>/dev/null; . "$1"' main.sh "$__rung_self" "$__rung_scratch.state" 2>&201
}

if [[ ! $__rung_folder ]]; then
    eval "set -- $REPLY"
    unset REPLY
    __rung_self=${BASH_SOURCE[0]} __rung_folder=$2 __rung_scratch=/dev/shm/.rung-shell-$$
    __rung_running= __rung_early= __rung_flags= __rung_away= __rung_on_exit= __rung_cell=
    cd -- "$3" || cd /workspace
    unset OLDPWD
    SECONDS=0
    # Scripts expect the low descriptors to be theirs.
    exec 200>&3 201>&2 202>&1 3>&- </dev/null
    __rung_arm
    printf '{"type": "kept"}\n' >&200
fi

# The outer loop catches a cell's stray `break`.
while :; do
    while :; do
        { __rung_leave $?; builtin trap - DEBUG; __rung_arm; } 2>/dev/null
        if [[ $__rung_cell ]]; then
            if __rung_take_exit_trap; then
                (__rung_with_status "$__rung_status"; builtin eval "$__rung_handler")
            fi
            # A script that sends its output to a log mustn't silence the cells after it.
            command exec >&202 2>&201
            builtin printf '\n{"type": "done", "cell": %d, "code": %d}\n' "$__rung_cell" "$__rung_status" >&200
        fi
        __rung_order=
        until [[ $__rung_order == cell ]]; do
            TMOUT= IFS=' ' builtin read -r -u 200 __rung_order __rung_cell __rung_stdin || (($? > 128)) || builtin exit 1
            [[ $__rung_order == reseed ]] && __rung_reseed
        done
        __rung_status= __rung_left= __rung_exited= __rung_away=1 __rung_pwd=$PWD __rung_oldpwd=$OLDPWD
        builtin cd "$__rung_folder"
        # This sets the arguments and the environment.
        builtin . ./settings.sh
        # Read by its bare name, the script is "main.sh" in $BASH_SOURCE and in messages, as it is in $0.
        builtin shopt -u sourcepath
        . main.sh <"${__rung_stdin:-/dev/null}"
        { __rung_leave $?; } 2>/dev/null
    done
done
