"""One run, from its checked inputs to its folder."""
