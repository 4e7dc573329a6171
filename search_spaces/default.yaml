# Every rewrite, and any factor. Copy this file to write your own space.
allow: [split_reduction, pad, share, fuse, unroll, narrow]
factors: any          # or pow2
units: {}             # how many of a level may be used, such as {tasklet: [8, 16]}
min_occupancy: 0.75   # of the highest occupancy in the space
split_floats: true    # false keeps each float reduction on one leaf, and in one accumulator
copy_tables: false    # true lets a table that exceeds a memory be stored several times
