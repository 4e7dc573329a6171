# As the default space, with levels, host loops and tiles cut by powers of two alone.
factors: pow2
