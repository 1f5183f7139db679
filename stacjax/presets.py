"""Named settings for the experiments. Imports nothing heavy."""

from stacjax.config import Config
from stacjax.data.config import DataConfig
from stacjax.stac.config import ModelConfig
from stacjax.training.config import TrainingConfig

ERA5_PAPER = Config(
    model=ModelConfig(width=64, heads=4, fourier_layers=6, patch=16),
    training=TrainingConfig(batch=6, learning_rate=0.01, epochs=500),
    data=DataConfig(coarsen_to=(180, 360)),
)
"""The ERA5 column of the STAC paper's Table 3, on its 180 x 360 grid."""

DEMO_STEPS = 1600
"""Steps on the simulated planet, which then takes under three minutes on two CPU cores."""
