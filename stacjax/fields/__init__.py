"""The job on grids: fit, forecast, hindcast and evaluate."""
