"""STAC, the forecaster for fields on a grid."""
