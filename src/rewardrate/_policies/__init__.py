"""Decision rules, as plain immutable data."""
