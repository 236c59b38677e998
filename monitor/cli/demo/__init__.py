"""A plant, a broker and the daemon in one process, with a live table."""
