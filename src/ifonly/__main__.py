from ifonly.cli import main

main()
