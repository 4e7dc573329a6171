"""The families of machines, one in each folder, and what they all build on."""
