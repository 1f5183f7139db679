"""One thin reader for each file format. All end in a lazily read `xarray.Dataset`."""
