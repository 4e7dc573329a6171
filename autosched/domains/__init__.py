"""IterDomain and extent classes, and the legality facts drawn from them."""
