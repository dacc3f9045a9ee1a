"""The stopping problem at one cost of time, and the ways to discretise it."""
