"""Copies a terminal's output to a file, keeping the newest mebibyte or two. It runs without site-packages."""

import os
import sys

FILE_BYTES = 1 << 20


def main(path: str) -> None:
    os.umask(0o077)
    while True:
        with open(path, "wb", buffering=0) as log:
            while log.tell() < FILE_BYTES:
                if not (output := os.read(0, 1 << 16)):
                    return
                log.write(output)
        os.replace(path, f"{path}.1")


if __name__ == "__main__":
    main(sys.argv[1])
