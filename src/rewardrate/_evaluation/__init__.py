"""What a rule does, computed without sampling.

A walk (`walks`) carries the probability mass of the trials still running from step to step, as
particles or on a lattice, and gives P(stop at step n with choice i | hypothesis) as if there were
no deadline. `stopping` follows it to the end, `result` applies the deadline, times and rewards,
and `refine` repeats all that at finer resolutions until two of them agree.
"""
