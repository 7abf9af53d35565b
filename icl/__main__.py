from icl.cli.main import main

main()
