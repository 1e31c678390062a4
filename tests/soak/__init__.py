"""Ill-treats daemons, and accounts for every record and saved row. `make soak` runs it."""
