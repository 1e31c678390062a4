# Completion for slotfeedctl and slotfeedd. The words come from each program's own --help.

_slotfeed() {
    local current=$2 previous=$3 usage commands word words
    usage=$("$1" --help 2>/dev/null)
    commands=$(grep -oP '^  \K[a-z]+' <<<"$usage")
    case $previous in
    --socket | --config | --directory) return ;;
    --device) words="cpu cuda pinned" ;;
    --*) words=$(grep -oP -- '--[a-z-]+ [a-z-]+\|[^] ]+' <<<"$usage" | grep -F -- "$previous " | cut -d' ' -f2 | tr '|' ' ') ;;
    esac
    words=${words:-$commands}
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $words == "$commands" ]] && grep -qxF -- "$word" <<<"$commands"; then
            words=
        fi
    done
    if [[ $current == -* ]]; then
        words=$(grep -oP -- '--[a-z-]+' <<<"$usage" | sort -u)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _slotfeed slotfeedctl slotfeedd
