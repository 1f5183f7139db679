"""Forms that are faster on a CPU. `stacjax.layers.forms` says which plain form each one equals."""
