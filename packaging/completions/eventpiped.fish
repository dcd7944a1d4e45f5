complete -c eventpiped -a '(eventpiped --complete (commandline -opc)[2..] (commandline -ct | string collect --allow-empty))'
