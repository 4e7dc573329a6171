"""The files of runs and sweeps. Each has one schema, which writes it and reads it."""
