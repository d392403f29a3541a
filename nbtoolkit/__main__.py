from nbtoolkit.cli import main

main(prog_name="nbtoolkit")
