from autosched.cli.commands import main

main()
