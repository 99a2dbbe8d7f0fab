"""`python -m ctxmode` is the `ctxmode` command."""

from ctxmode.cli import main

if __name__ == "__main__":
    main(prog_name="ctxmode")
