"""The simulators, and the readers of published data sets."""
