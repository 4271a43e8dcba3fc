from distfv.cli.main import main

main()
