"""The training step, its loop and its checkpoints. Knows no model."""
