"""What the STNN experiments share: the six tables, the published figures and the output."""
