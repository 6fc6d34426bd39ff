"""What watches a running kernel: fault detectors, counters and the messages they write."""
