"""From the user's file to a clean table."""
