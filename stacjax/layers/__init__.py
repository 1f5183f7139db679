"""Building blocks: arrays in, arrays out. `forms` says which have a faster form on which device."""
