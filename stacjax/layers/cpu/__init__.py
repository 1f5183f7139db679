"""Forms that are faster on a CPU. Each equals the plain form in the layer that chooses it."""
