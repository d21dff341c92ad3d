"""The `mdating` command line.

`parser` defines the options, and `main` dispatches to the module that has the command's name. The `run_command` of
that module takes the parsed options as keyword arguments, and returns whether the command succeeded.
"""
