"""What an unscheduled program computes, found with plain whole-array numpy."""
