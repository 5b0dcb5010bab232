"""The command line. `cli` starts it, and the other modules hold the commands."""

import atexit
import gc

# The libraries' imports make a million lasting objects. By default Python scans them again and
# again, and once more on exit, which is a third of a short command's time.
gc.set_threshold(50_000, 20, 20)
atexit.register(gc.freeze)
