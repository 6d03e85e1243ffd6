from tdrsim.cli.main import main

main()
