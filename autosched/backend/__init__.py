"""Compile lowered IR to a numpy function that does a CNM machine's work."""
