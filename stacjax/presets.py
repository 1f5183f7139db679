"""Named settings for the experiments. Imports nothing heavy."""

from dataclasses import replace

from stacjax.data.config import DataConfig
from stacjax.datasets.video_systems import VIDEO_SYSTEMS as VIDEO_SYSTEMS
from stacjax.runs.config import Config
from stacjax.stac.config import LossConfig, ModelConfig
from stacjax.training.config import TrainingConfig

PAPER_LOSS = LossConfig(teacher_forcing=0.3)
"""The default loss, with teacher forcing and Mixup at any horizon."""


def _column(heads: int, layers: int, width: int, batch: int, epochs: int) -> Config:
    return Config(
        model=ModelConfig(width=width, heads=heads, fourier_layers=layers, patch=16),
        loss=PAPER_LOSS,
        training=TrainingConfig(batch=batch, learning_rate=0.01, fan_in=32, epochs=epochs),
    )


TABLE_3 = {
    "turbulence": _column(heads=2, layers=6, width=64, batch=2, epochs=500),
    "era5": _column(heads=4, layers=6, width=64, batch=6, epochs=500),
    "sevir": _column(heads=4, layers=6, width=128, batch=10, epochs=500),
    "flame": _column(heads=4, layers=4, width=128, batch=4, epochs=300),
    "kth": _column(heads=2, layers=10, width=64, batch=10, epochs=500),
    "video": _column(heads=2, layers=12, width=128, batch=20, epochs=100),
}
"""The settings in the STAC paper's Table 3. Without `fan_in`, which is ours, they learn nothing."""

ERA5_PAPER = replace(TABLE_3["era5"], data=DataConfig(coarsen_to=(180, 360)))
"""The ERA5 column, on the paper's grid for temperature."""
