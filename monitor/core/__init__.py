"""Sensors, verdicts and alerts, with no sockets, threads or clock."""
