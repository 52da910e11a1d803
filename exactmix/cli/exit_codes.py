"""What a command's exit code says."""

DONE, VIOLATION, BAD_INPUT, UNDECIDED, INTERRUPTED, BROKEN_PIPE = 0, 1, 2, 3, 130, 141
