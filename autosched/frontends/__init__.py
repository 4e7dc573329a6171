"""One file for each input format, and `offload`, which turns what they give into computes."""
