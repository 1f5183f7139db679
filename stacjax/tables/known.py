"""To be deleted once tests/training/test_lowering.py imports `series.TrainingSeries`."""

from stacjax.tables.series import TrainingSeries

Known = TrainingSeries
