"""The user's YAML, validated."""
