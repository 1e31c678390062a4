"""Reads files with Arrow's libraries for slotfeedd, which carries this package and runs it in child
processes (see lib/source/python.h). So it imports nothing else of slotfeed."""
