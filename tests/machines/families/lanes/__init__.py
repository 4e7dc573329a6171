"""An invented family, which shows that one can be added with no edit elsewhere."""
