"""`python -m polezero_fast` is the `polezero` command."""

from polezero_fast.cli.main import main

main()
