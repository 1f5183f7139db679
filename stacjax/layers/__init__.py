"""Building blocks: arrays in, arrays out."""
