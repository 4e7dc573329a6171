"""The legal schedules of a program as a decision tree, and each point's plan and schedule."""
