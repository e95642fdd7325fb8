"""`python -m dragoman.cli`, which is how `serve` starts its workers."""

from dragoman.cli.main import main

main(prog_name="dragoman")
