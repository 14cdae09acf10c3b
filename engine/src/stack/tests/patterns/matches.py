"""Prints a line for each pattern: 1 or 0 for each text, or nothing if the pattern is not valid.

Standard input is the patterns, U+0001 and the texts, with U+0000 between the items of each.
"""

import re
import sys
import warnings

warnings.simplefilter("ignore")
patterns, texts = (half.split("\0") for half in sys.stdin.buffer.read().decode().split("\1"))
for pattern in patterns:
    try:
        print("".join("1" if re.fullmatch(pattern, text) else "0" for text in texts))
    except re.error:
        print()
