"""A bearing's own history."""
