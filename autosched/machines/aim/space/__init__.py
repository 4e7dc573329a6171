"""The decisions of a contraction on AiM, below its placement."""
