"""The ways to forecast a table: STNN, the statistical forecasters and the baselines."""
