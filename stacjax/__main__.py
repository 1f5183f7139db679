"""`python -m stacjax` is the `stacjax` command."""

from stacjax.cli import main

main()
