"""The nine dynamical systems on video. Imports nothing heavy."""

VIDEO_SYSTEMS = (
    "circular_motion",
    "reaction_diffusion",
    "single_pendulum",
    "double_pendulum",
    "elastic_pendulum",
    "swingstick_non_magnetic",
    "air_dancer",
    "lava_lamp",
    "fire",
)
"""The folders of Chen et al. (2022), in the order of the paper's Table 4."""
