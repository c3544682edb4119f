from modelrank.cli.main import main

main()
