#compdef sonde
# Completion for zsh. Every word comes from the program's own --help, so none can go stale.

# _sonde_listed HEADING WORD...: "word:meaning" for the list under that heading.
_sonde_listed() {
    ${words[1]} ${@[2,-1]} --help 2>/dev/null |
        sed -n "/^$1/,/^\$/s/^  \([a-z][a-z0-9-]*\)  *\(.*\)/\1:\2/p"
}

local command=${words[2]} previous=${words[CURRENT-1]} dashes=${words[(i)--]} help
local -a subject=($command) found
[[ $command == (record|top) && ${words[3]} != -* ]] && subject+=(${words[3]})

if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
elif ((CURRENT == 2)); then
    found=(${(f)"$(_sonde_listed Commands)"})
elif ((CURRENT == 3)) && [[ $command == (record|top|doctor) && $PREFIX != -* ]]; then
    found=(${(f)"$(_sonde_listed Sources record)"})
elif ((CURRENT == 4)) && [[ $command == control ]]; then
    found=(pause resume snapshot stop)
elif [[ $previous == --to ]]; then
    found=(${(f)"$(_sonde_listed Formats export)"})
else
    help=$(${words[1]} $subject --help 2>/dev/null)
    if [[ $PREFIX == -* ]]; then
        found=(${(f)"$(sed -n 's/^  \(-., \)\?\(--[a-z0-9-]*\)\( [^ ][^ ]*\)\? *\(.*\)/\2:\4/p' <<<$help)"})
    elif [[ $previous =~ '^--[a-z0-9-]+$' ]]; then
        found=(${(s:|:)"$(sed -n "s/^  \(-., \)\?$previous \([a-z]*|[a-z|]*\).*/\2/p" <<<$help)"})
    fi
fi

if ((${#found})); then
    _describe sonde found
else
    _files
fi
