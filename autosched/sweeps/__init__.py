"""Many runs, over a grid of configs."""
