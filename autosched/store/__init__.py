"""The run folder, and the arrays that `autosched run` reads and writes."""
