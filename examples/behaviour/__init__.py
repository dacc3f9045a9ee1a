"""The parts of compare_with_behaviour.py: reading trials, fitting them, and drawing the result."""
