from cilkit.cli import main

main()
