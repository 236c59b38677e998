"""What the commands around the daemon do: replay, record and listen."""
