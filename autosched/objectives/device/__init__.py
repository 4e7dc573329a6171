"""The analytic model of a device: count what lowered IR does, then price the counts."""
