"""The run folder: its settings, its format and migrations, and buckets."""
