"""The plain data that passes between layers."""
