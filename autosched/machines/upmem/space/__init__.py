"""The decisions below a placement: staged tiles, their order, and unrolling."""
