import sys

from pysiren.cli import main

sys.exit(main())
