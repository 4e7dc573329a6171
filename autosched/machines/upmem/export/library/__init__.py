"""The C functions that generated code calls. A file gets only those that it needs."""
