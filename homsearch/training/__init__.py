"""Training and calibrating models."""
