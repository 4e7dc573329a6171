# What the Cinnamon compiler has: level 0 buffers, no split reductions and no padding.
allow: []
