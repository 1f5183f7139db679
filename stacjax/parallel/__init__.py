"""Devices, hosts and starting a cluster. The one home of `pmap`."""
