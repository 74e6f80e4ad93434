# shellcheck shell=bash
# Completion for bash. Every word comes from the program's own --help, so none can go stale.

# _sonde_listed HEADING WORD...: the first words of the list under that heading.
_sonde_listed() {
    "${COMP_WORDS[0]}" "${@:2}" --help 2>/dev/null |
        sed -n "/^$1/,/^\$/s/^  \([a-z][a-z0-9-]*\) .*/\1/p"
}

_sonde() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} subject=("${COMP_WORDS[1]}") words help

    [[ $command == @(record|top) && ${COMP_WORDS[2]} != -* ]] && subject+=("${COMP_WORDS[2]}")
    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        # Not through compgen -W, which would expand these file names.
        COMPREPLY=()
        [[ $previous == -- && $current != */* ]] &&
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        return 0
    elif ((COMP_CWORD == 1)); then
        words=$(_sonde_listed Commands)
    elif ((COMP_CWORD == 2)) && [[ $command == @(record|top|doctor) && $current != -* ]]; then
        words=$(_sonde_listed Sources record)
    elif ((COMP_CWORD == 3)) && [[ $command == control ]]; then
        words="pause resume snapshot stop"
    elif [[ $previous == --to ]]; then
        words=$(_sonde_listed Formats export)
    else
        help=$("${COMP_WORDS[0]}" "${subject[@]}" --help 2>/dev/null)
        if [[ $current == -* ]]; then
            words=$(sed -n 's/^  \(-., \)\?\(--[a-z0-9-]*\).*/\2/p' <<<"$help")
        elif [[ $previous =~ ^--[a-z0-9-]+$ ]]; then
            words=$(sed -n "s/^  \(-., \)\?$previous \([a-z]*|[a-z|]*\).*/\2/p" <<<"$help" |
                tr '|' ' ')
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _sonde sonde
