_eventpiped() {
  mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _eventpiped eventpiped
