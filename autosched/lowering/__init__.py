"""`cnm.compute` to the granular ops, with no transfer that can be saved; and those to loops."""
