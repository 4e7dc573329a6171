"""What a call costs on any machine: estimated from plans, bounded, and divided by layer."""
