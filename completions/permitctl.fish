complete --keep-order --exclusive --command permitctl --arguments "(PERMITCTL_COMPLETE=fish permitctl -- (commandline --current-process --tokenize --cut-at-cursor) (commandline --current-token))"
