"""From files to scaled windows, and from arrays back to labelled datasets. Knows no model."""
