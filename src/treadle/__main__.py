import sys

if not sys.flags.safe_path:
    del sys.path[0]  # The project's folder: nothing in it may pass for one of our imports.

from treadle.cli import main

main()
