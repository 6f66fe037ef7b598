import sys

from beam_textstream.cli.main import main

sys.exit(main())
