"""User roles, permissions and the drawings that a class submits."""
