"""Makes a machine ready for the course, and reports on what it can do."""
