import sys

from planetrack.cli import main

sys.exit(main())
