"""Forecasting short, wide tables: reading them, the forecasters, their blend and its intervals."""
