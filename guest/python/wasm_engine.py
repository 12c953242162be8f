"""Which CPython the Wasm runner is on."""

import sys
from opcode import opmap

# The stock engine is Python 3.12. The tuned one is 3.13, as on the Linux rungs, and needs less mending.
STOCK = sys.version_info[:2] == (3, 12)
OPCODES = opmap
