"""Times exactmix beside plain NumPy and other tools. Run `python -m benchmarks --help`."""
