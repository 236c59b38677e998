"""What every layer agrees on: array types, units, errors and the model card."""
