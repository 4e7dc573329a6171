# The default space, in which each op may also stay on the host.
allow: [split_reduction, pad, share, fuse, unroll, narrow, host]
