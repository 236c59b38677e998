"""A reader for each format. Each gives the `Contents` of a file, and none runs code from it."""
