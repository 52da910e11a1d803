"""Models in files: our own JSON and .npz, the named arrays of other tools, and UAI networks."""
