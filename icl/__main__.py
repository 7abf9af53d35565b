from icl.tools.cli import main

main()
