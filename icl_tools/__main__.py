from icl_tools.cli import main

main()
