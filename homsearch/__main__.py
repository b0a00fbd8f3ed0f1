from homsearch.cli import main

main()
