"""Settings of the whole process that suit a command or a worker, which runs one job and ends.

The library leaves them to a user's script. A box and the live node go without: pauses matter there.
"""

import atexit
import ctypes
import gc
import platform

# With Python's default, a quarter of the time of importing torch goes on looking for garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.
_LARGEST_REUSED_BYTES, _KEPT_FREE_BYTES = 16 * 2**20, 64 * 2**20


def tune_for_batch_work() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Taking the libraries' objects apart would take most of a second.
    if platform.libc_ver()[0] == "glibc":
        # Or each clip's arrays go back to the system, and return as fresh pages.
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)
        set_option(_M_TRIM_THRESHOLD, _KEPT_FREE_BYTES)
