"""`python -m emmex` is the `emmex` command."""

from emmex.cli import main

main()
