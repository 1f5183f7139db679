"""Readers for the data sets of the STAC paper, each with its protocol's split."""
