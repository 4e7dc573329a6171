"""The device layout of a lowered program: its offsets, DMAs, barriers, stacks and code."""
