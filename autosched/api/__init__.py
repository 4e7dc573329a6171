"""The functions behind the public API. Import them from `autosched`."""
