"""The price of transfers and launches, the counts of a plan's kernel, and their lower bounds."""
