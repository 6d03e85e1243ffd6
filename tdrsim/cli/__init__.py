"""The command line, with a file for each command.

A command loads what it calls only when it runs, so that `--help` is instant. The public names of
`tdrsim` load in that way by themselves; anything else that is heavy is imported in the function.
"""
