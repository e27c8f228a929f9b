"""Compiles firmware. With no arguments, it rebuilds the shipped image from its sources."""

import argparse
import sys
from pathlib import Path

from msgengine.sw.errors import Error
from msgengine.sw.firmware import compile_firmware
from msgengine.sw.firmware.image import SHIPPED


def main() -> int:
    parser = argparse.ArgumentParser("python -m msgengine.sw.firmware", description=__doc__)
    parser.add_argument("sources", nargs="*", metavar="FILE.c", help="routines to add")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.hex", help="the image to write")
    options = parser.parse_args()
    if options.sources and not options.output:
        parser.error("say with -o where the image goes")
    path = options.output or SHIPPED.resolve()
    try:
        firmware = compile_firmware(*options.sources)
        firmware.save(path)
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    print(f"Wrote {len(firmware.data):,} bytes of firmware to {path}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
