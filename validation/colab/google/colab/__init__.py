"""Stands in for the parts of google.colab that the course uses."""
