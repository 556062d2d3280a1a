"""`python -m kinesight`"""

from kinesight.cli.main import main

main(prog_name="kinesight")
