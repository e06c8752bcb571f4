"""`python -m tokenstudy`."""

from tokenstudy.cli.main import main

main()
