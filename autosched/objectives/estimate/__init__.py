"""What a candidate costs, found from its plans by arithmetic alone.

The estimate steers the search, and a property test holds it to the price of the lowered IR. No
reported figure comes from it.
"""
