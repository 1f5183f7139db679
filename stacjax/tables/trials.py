"""To be deleted once tests/parallel/test_cluster.py patches `backtest`."""

import sys

from stacjax.tables import backtest

sys.modules[__name__] = backtest
