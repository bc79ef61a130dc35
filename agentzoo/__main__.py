from agentzoo.cli import main

main(prog_name="agentzoo")
