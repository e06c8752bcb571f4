from tokenstudy.cli.main import main

main()
