"""What a machine is, and whether a program fits it."""
