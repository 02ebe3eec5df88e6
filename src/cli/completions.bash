# shellcheck shell=bash
_permitctl() {
  # Bash breaks words at colons, which tool names hold, so the line is split again here.
  local line=${COMP_LINE:0:COMP_POINT} words candidate
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  local typed=${words[${#words[@]} - 1]}
  COMPREPLY=()
  # The reply for fish is the simplest: a candidate and its help on each line.
  while IFS=$'\t' read -r candidate _; do
    COMPREPLY+=("${candidate#"${typed%"$2"}"}")
  done < <(PERMITCTL_COMPLETE=fish permitctl -- "${words[@]}" 2>/dev/null)
  if [[ -e ${COMPREPLY[0]} ]]; then compopt -o filenames; fi
}
complete -o default -F _permitctl permitctl
