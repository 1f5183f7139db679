"""STNN, the network for short, wide tables."""
