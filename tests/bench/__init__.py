"""`make bench`: slotfeed, its peers and the machine's limits, in one run."""
