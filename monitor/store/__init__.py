"""The state folder: records, the outbox and the archive, in SQLite."""
