"""Changes to a whole store that an operator asks for."""
