"""The course around the kernels. docs/contributing.md has a map of its folders."""
