"""One file for each experiment. Run them from the repository root with `python -m`."""
