"""Lower bounds on the estimate, each for whole arrays of partial decisions at once.

They let the search rule out most of a space unseen. Property tests hold them below the estimate.
"""
