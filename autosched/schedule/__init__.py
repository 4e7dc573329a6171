"""The rewrites, one file each; the `Schedule` value; and its form as a transform script."""
