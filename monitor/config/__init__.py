"""Every schema, and loading. Nothing heavy is imported here, so that a mistake shows at once."""
