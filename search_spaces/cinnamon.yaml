# What the Cinnamon compiler has: level 0 buffers, no split reductions, padding or fusion.
allow: []
