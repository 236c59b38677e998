"""Threads, signals, logs and systemd."""
