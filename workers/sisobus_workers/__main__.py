"""`python -m sisobus_workers QUEUE NAME`, with the worker's setup as a line on standard input."""

import gc

if __name__ == "__main__":
    gc.disable()  # Importing makes many objects and no garbage.
    from sisobus_workers.process import main

    gc.freeze()
    gc.enable()
    main()
