"""The daemon's loop, and what runs the core's jobs."""
