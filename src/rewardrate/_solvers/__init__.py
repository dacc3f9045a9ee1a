"""The Bayes risk, and the root search that turns it into the maximal reward rate."""
