"""Spaces, the Optuna study, and the measuring of candidates."""
