"""Built-in systems to forecast."""
