"""Worker processes that measure candidates."""
